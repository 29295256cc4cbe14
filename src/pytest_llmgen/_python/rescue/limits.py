"""How much mending takes on, and how it refuses."""

from pytest_llmgen._core.records import Rejection

# About 50,000 tokens: several times what any request allows.
MAX_REPLY_CHARS = 200_000
# Levels of the syntax tree. Real tests stay under 20, and every later step recurses.
MAX_NESTING = 60
# Candidates from one reply, counting those that are rejected.
MAX_CASES = 200
# Top-level statements of one test, before it is split. The rest are dropped, as if the reply had ended.
MAX_STATEMENTS = 400
MAX_HELPERS = 50
# Nodes that one loop may grow to when its rounds are written out.
MAX_UNROLLED_NODES = 5_000
# A reviewer reads neither a longer literal nor a longer test.
MAX_LITERAL_CHARS = 1_500
MAX_CASE_CHARS = 10_000
MAX_SLEEP_SECONDS = 0.2


class Unfit(Exception):
    """One test cannot be mended. The detail tells its author what to do instead."""

    def __init__(self, reason: Rejection, detail: str, *, name: str = "") -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
        self.name = name
        """The undefined name that is at fault, if one is."""

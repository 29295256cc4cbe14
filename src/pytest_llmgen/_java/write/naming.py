"""Names for our own tests."""

import re

from pytest_llmgen._java.prove.case import Case, capitalised
from pytest_llmgen._java.source.index import Method

_LONGEST_VALUE_IN_A_NAME = 24


def name_for(case: Case) -> str:
    return _name(case, _overload(case.method))


def _overload(method: Method) -> str:
    """What tells it from other methods of its name, as in `addAllWithIntArray`."""
    if "#" not in method.name or not method.parameters:
        return ""
    kinds = [re.sub(r"<.*>|\w+\.(?=\w)", "", kind) for kind, _ in method.parameters[:2]]
    return "With" + "And".join(capitalised(re.sub(r"\[]|\.\.\.", "Array", kind)) for kind in kinds)


def _name(case: Case, overload: str) -> str:
    method = case.method
    checks = [step for step in case.steps if step.oracle]
    calls = re.findall(r"\.(\w+)\(", " ".join(step.subject.partition("(")[0] + "(" for step in case.steps))
    asked = f"{method.called}(" in case.body or not calls
    own = "constructor" if method.member == "new" else method.member
    subject = own + re.sub(r"\W", "", overload) if asked else calls[-1]
    if throws := next((step for step in checks if step.kind == "throws"), None):
        return f"{subject}Throws{throws.expected.rpartition('.')[2]}"
    last = checks[-1]
    if last.kind == "check":
        verified = re.search(r"verify\(.*?\)\.(\w+)", last.code)
        return f"{subject}Calls{capitalised(verified[1])}" if verified else f"{subject}Works"
    getter = re.fullmatch(r"\w+\.(?:get|is)?(\w+)\(\)", last.subject)
    if getter and f".{method.member}(" not in last.subject:
        return f"{subject}{'Gives' if last.subject.startswith('result') else 'Sets'}{capitalised(getter[1])}"
    value = re.sub(r"^(new \w+\(|(Double|Float|Integer|Long)\.)|(?<=\d)([Lf]|\.0f?)$", "", last.expected)
    value = {'""': "Empty"}.get(value, re.sub(r"^-", "Minus", re.sub(r"(?<=\d)\.(?=\d)", "Point", value)))
    words = "".join(
        word.title() if word.isupper() else capitalised(word) for word in re.findall(r"[A-Za-z0-9]+", value)
    )
    is_short = words and len(words) <= _LONGEST_VALUE_IN_A_NAME and len(checks) == 1
    is_short = is_short and not re.search(r"\d{6}|\dE\d", words)
    return f"{subject}Returns{words if is_short else 'ExpectedValue' + 's' * (len(checks) > 1)}"

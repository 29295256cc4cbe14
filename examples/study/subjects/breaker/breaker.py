import time
from collections.abc import Callable


class Breaker:
    """Stops calling a service that keeps failing, and tries it again after a pause."""

    def __init__(self, limit: int = 3, pause: float = 30.0) -> None:
        self.limit = limit
        self.pause = pause
        self.state = "closed"
        self.failures = 0
        self.opened_at = 0.0

    def call(self, service: Callable[[], str]) -> str | None:
        """The service's answer, or None if it timed out. Raises RuntimeError while the breaker is open."""
        if self.state == "open":
            if time.monotonic() - self.opened_at < self.pause:
                raise RuntimeError("the breaker is open")
            self.state = "trial"
        try:
            answer = service()
        except TimeoutError:
            self.failures += 1
            if self.state == "trial":
                self.pause *= 2
            if self.failures >= self.limit:
                self.state = "open"
                self.opened_at = time.monotonic()
            return None
        if self.state == "trial":
            self.state = "closed"
        self.failures = 0
        return answer

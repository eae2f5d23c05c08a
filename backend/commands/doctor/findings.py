"""What doctor has found. Each finding is printed as it is made."""

from collections.abc import Iterator
from contextlib import contextmanager

from backend.errors import BoothError, SetupError


class Findings:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.failures = self.warnings = 0

    @property
    def verdict(self) -> str:
        if self.failures:
            return f"{self.failures} to fix."
        return "Ready for the stage." + (f" Read the {self.warnings} warning(s) above." if self.warnings else "")

    def ok(self, subject: str, detail: str) -> None:
        self._add("ok", subject, detail)

    def warn(self, subject: str, detail: str) -> None:
        self.warnings += 1
        self._add("warn", subject, detail)

    def fail(self, subject: str, detail: str) -> None:
        self.failures += 1
        self._add("FAIL", subject, detail)

    @contextmanager
    def checking(self, subject: str) -> Iterator[None]:
        """Records an error raised inside as a failed check, so that the other checks still run."""
        try:
            yield
        except SetupError as error:
            self.fail(subject, str(error))
        except BoothError as error:
            self.fail(subject, f"{error.message} {error.advice}".strip())

    def _add(self, verdict: str, subject: str, detail: str) -> None:
        self.lines.append(line := f"{verdict:5}{subject}: {detail}")
        print(line, flush=True)

"""The places for open microphones and Realtime sessions. When all are taken, a silent one makes way for a newcomer."""

from collections.abc import Mapping
from typing import TypeVar

from backend.errors import Full
from backend.scheduling.shares import Caller, Shares, caller

Line = TypeVar("Line")

MADE_WAY = "The booth is full, and this line was silent, so it made way for another visitor. Open it again."


def line_to_close(lines: Mapping[Line, tuple[Caller, float | None]], refusal: str) -> Line:
    """Each line has its caller, and the time since which it has been silent, which is None in a turn."""
    newcomer, shares = caller.get(), Shares(who for who, _ in lines.values())
    silent = {
        line: (shares.of(who), -since)
        for line, (who, since) in lines.items()
        if since is not None and shares.of(who) > shares.of(newcomer)
    }
    if not silent:
        raise Full(refusal)
    return max(silent, key=silent.__getitem__)

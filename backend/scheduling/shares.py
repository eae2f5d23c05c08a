"""Fair shares: who is asking, and how much each caller holds, by visitor first and then by address."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from backend.errors import Full

Session = TypeVar("Session")

_TURNS_A_PAGE = 3  # the most that one page runs at once
_TURNS_A_VENUE = 32  # a whole venue may sit behind one address


class Caller(NamedTuple):
    visitor: str = ""
    address: str = ""


caller: ContextVar[Caller] = ContextVar("caller", default=Caller())  # noqa: B039 (it is immutable)


class Shares:
    """How many of something each caller holds."""

    def __init__(self, holders: Iterable[Caller]) -> None:
        self._visitors = Counter(holders)
        self._addresses = Counter(each.address for each in self._visitors.elements())

    def of(self, who: Caller) -> tuple[int, int]:
        """The count for this visitor, and for their address. The lower goes first."""
        return self._visitors[who], self._addresses[who.address]

    def has_far_more(self, holder: Caller, other: Caller) -> bool:
        """Whether `holder` would still have as many as `other` after giving it one."""
        (held, at_address), (others, at_other_address) = self.of(holder), self.of(other)
        return held >= others + 2 or (held >= others and at_address >= at_other_address + 2)

    def should_be_preempted(self, who: Caller) -> bool:
        """Whether this caller's jobs should wait while those who hold far less are served."""
        held, at_address = self.of(who)
        return (held > _TURNS_A_PAGE and 2 * min(self._visitors.values()) <= held) or (
            at_address >= _TURNS_A_VENUE and 8 * min(self._addresses.values()) <= at_address
        )


def session_to_evict(sessions: Mapping[Session, tuple[Caller, float | None]], refusal: str) -> Session:
    """Picks the session that makes way for the caller: the longest silent, of whoever holds most and more than they.

    Each session comes with its caller and the time since which it has been silent, which is None during a turn.
    """
    newcomer, shares = caller.get(), Shares(who for who, _ in sessions.values())
    silent = {
        session: (shares.of(who), -since)
        for session, (who, since) in sessions.items()
        if since is not None and shares.of(who) > shares.of(newcomer)
    }
    if not silent:
        raise Full(refusal)
    return max(silent, key=silent.__getitem__)

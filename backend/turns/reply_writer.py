"""The one way from a model's words to the visitor's eyes and ears, so that nothing gets round the policy."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from backend.events import Text, Verdict, Written
from backend.showcase.policy import Plan, Policy
from backend.showcase.wording import Screen
from backend.text.clauses import ClauseSplitter
from backend.text.speakable import is_punctuated
from backend.text.stop_strings import StopStrings
from backend.turns.outbox import Outbox


class ReplyWriter:
    def __init__(self, outbox: Outbox, spoken: bool, stops: Sequence[str] = ()) -> None:
        self._outbox, self._splitter = outbox, ClauseSplitter() if spoken else None
        self._plan, self._stops = Plan(), StopStrings(stops)
        self._has_policy = False
        self._screen: Screen | None = None
        self._instead_of: Callable[[str], str] = str
        self._held = self._last = ""
        self.clauses: asyncio.Queue[str | None] = asyncio.Queue()  # to be spoken; None ends them
        self.has_begun = False  # whether the model has
        self.has_a_clause, self.has_finished = asyncio.Event(), False

    def follow(self, plan: Plan, policy: Policy) -> None:
        self._plan, self._has_policy = plan, True
        if plan.request and not plan.accepts:
            self.screen_with(policy.screen(plan.request), policy.instead_of)
        self._show(f"{plan.says} " if plan.says and plan.request else plan.says)

    def screen_with(self, screen: Screen, instead_of: Callable[[str], str]) -> None:
        """Has the model's words pass a screen. `instead_of` gives the sentence that ends the reply after a hit."""
        self._screen, self._instead_of = screen, instead_of

    @property
    def is_screened(self) -> bool:
        return self._screen is not None

    def start_quickly(self) -> None:
        if self._splitter:
            self._splitter.start_quickly()

    def write(self, delta: str) -> bool:
        """Takes the model's next words, and says whether more are wanted."""
        delta = delta if self.has_begun else delta.lstrip()
        self.has_begun |= bool(delta)
        if self._plan.accepts:
            self._held += delta
        else:
            self._show(self._screen.feed(delta) if self._screen else delta)
        return not (self._stops.hit or (self._screen and self._screen.hit))

    def finish(self, written: Written) -> None:
        plan, screen, verdict = self._plan, self._screen, self._plan.verdict
        if plan.accepts:
            is_good = written.finish_reason == "stop" and plan.accepts(self._held)
            self._show(self._held.strip() if is_good else plan.quote)
            written = replace(written, finish_reason="stop")
        elif screen:
            self._show(screen.finish())
            if screen.hit:
                is_cut_short = self._last.strip() and not is_punctuated(self._last.strip())
                self._show(("… " if is_cut_short else "") + self._instead_of(screen.hit))
                written, verdict = replace(written, finish_reason="stop"), Verdict(declined=screen.hit == "blocked")
        self._pass_on(self._stops.finish())
        if self._has_policy or verdict.declined:
            self._outbox.tell(verdict)
        self._outbox.tell(replace(written, finish_reason="stop") if self._stops.hit else written)
        for clause in (*(self._splitter.finish() if self._splitter else ()), None):
            self._queue(clause)
        self.has_finished = True

    def _show(self, text: str) -> None:
        self._pass_on(self._stops.feed(text))

    def _pass_on(self, text: str) -> None:
        if text:
            self._last = text
            self._outbox.tell(Text(text))
            for clause in self._splitter.feed(text) if self._splitter else ():
                self._queue(clause)

    def _queue(self, clause: str | None) -> None:
        self.clauses.put_nowait(clause)
        self.has_a_clause.set()

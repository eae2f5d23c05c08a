"""The guardrail on all that the booth speaks, whichever route or model it comes from."""

from collections.abc import Callable
from dataclasses import dataclass

from backend.errors import BadInput
from backend.showcase.guardrail import BlockedWords
from backend.text.clauses import split_clauses
from backend.text.languages import likeliest_language


@dataclass(frozen=True)
class SpeechGuardrail:
    blocked: Callable[[str | None], BlockedWords]  # for a language

    def check(self, text: str, language: str | None) -> None:
        """Refuses a text with a blocked word, also once the marks, code and emoji that a voice skips are gone."""
        blocked = self.blocked(language or likeliest_language(text, "en"))
        if blocked.found_in(text) or blocked.found_in(" ".join(split_clauses(text))):
            raise BadInput(
                "This text has a word that this booth does not say. Reword it.", param="input", code="blocked"
            )

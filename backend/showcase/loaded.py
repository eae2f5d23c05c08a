"""A showcase with all that has been read from its files."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from backend.config.showcase import Faq, Showcase, in_some_language
from backend.documents.files import Documents, read_documents
from backend.documents.lookup import Lookup
from backend.documents.search import Library
from backend.showcase.edits import question_key
from backend.showcase.facts import Facts
from backend.showcase.guardrail import BlockedWords
from backend.text.languages import LANGUAGES
from backend.text.terms import terms_of
from backend.voices.catalogue import showcase_voice
from backend.voices.voice import Voice


@dataclass(frozen=True)
class LoadedShowcase:
    showcase: Showcase
    documents: Documents
    voice: Voice | None  # where the showcase names a file
    library: Library | None = None

    @classmethod
    def read(cls, showcase: Showcase) -> "LoadedShowcase":
        return cls(showcase, read_documents(showcase.documents, showcase.corrections), showcase_voice(showcase.voice))

    @property
    def voice_id(self) -> str | None:
        return self.voice.id if self.voice else self.showcase.voice

    def blocked(self, language: str | None) -> BlockedWords:
        """The lists of English and one more language. Merging others would block the Spanish "con" as French."""
        language = language or self.showcase.first_language
        language = language if language in LANGUAGES else "en"
        if language not in self._lists:
            self._lists[language] = BlockedWords(self.showcase.blocked_words, {"en", language}, self._own_text)
        return self._lists[language]

    @cached_property
    def owners_blocked(self) -> BlockedWords:
        """The owner's own words, without the public lists."""
        return BlockedWords(self.showcase.blocked_words, (), self._own_text)

    @cached_property
    def warnings_by_file(self) -> dict[Path, tuple[str, ...]]:
        """What could not be read, and the passages that the owner's own blocked words make unsayable."""
        found = dict(self.documents.warnings_by_file)
        for file, passages in (
            zip(self.documents.files, self.documents.passages, strict=True) if self.showcase.blocked_words else ()
        ):
            if blocked := [each.text for each in passages if self.owners_blocked.found_in(each.text)]:
                found[file] += (
                    f'{len(blocked)} passage(s) have a blocked word, and are never said: "{blocked[0][:120]}"',
                )
        return found

    @property
    def warnings(self) -> list[str]:
        own = (f"{file.name}: {each}" for file, warnings in self.warnings_by_file.items() for each in warnings)
        return [*self.documents.left_out, *own, *self.facts.warnings()]

    @cached_property
    def own_names(self) -> set[str]:
        """The terms of the titles, and of the first words of the pitch, which say what the product is."""
        first = [each for file in self.documents.passages[:1] for each in file[:1]]
        pitch = (
            in_some_language(self.showcase.pitch, "en")
            if self.showcase.pitch
            else "".join(each.own for each in first if not each.is_a_row)
        )
        names = [self.showcase.title, *(each.title for each in first), *pitch.split()[:8]]
        return terms_of(" ".join(names))

    @cached_property
    def facts(self) -> Facts:
        return Facts.of(self.showcase, self.library.lookup if self.library else Lookup(()))

    @cached_property
    def answers_by_question(self) -> dict[str, Faq]:
        """The owner's answers, by `question_key`. Of two for one question, the first wins."""
        return {question_key(each): entry for entry in reversed(self.showcase.faq) for each in entry.questions}

    @cached_property
    def facts_version(self) -> int:
        """A number that changes with any answer or passage."""
        return hash((self.text, repr(self.showcase.faq), repr(self.showcase.pitch))) or 1

    @property
    def _own_text(self) -> str:
        showcase = self.showcase
        answers = (
            text for each in (showcase.pitch or {}, *(entry.answer for entry in showcase.faq)) for text in each.values()
        )
        return "\n".join([showcase.title, showcase.assistant, *showcase.vocabulary, *answers, self.text])

    @cached_property
    def text(self) -> str:
        return "\n".join(passage.key for file in self.documents.passages for passage in file)

    @cached_property
    def _lists(self) -> dict[str, BlockedWords]:
        return {}

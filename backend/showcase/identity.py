"""What the assistant says of itself. It is built from the settings, so that it is true of this booth."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from backend.config.settings import Settings
from backend.config.showcase import Showcase, in_language
from backend.engines.engine import Engine
from backend.showcase.intents import ABOUT_ITSELF, SMALL_TALK
from backend.text.phrasebook import phrasebook, phrasebooks

# Terse, because whole sentences about itself make SmolLM2-360M repeat itself and give its name as the visitor's.
_FACTS = "(About you: {name}, an AI, no clock, chats {kept}.)"


@dataclass(frozen=True)
class Identity:
    showcase: Showcase
    settings: Settings
    engines: Sequence[Engine]

    def say(self, key: str, language: str | None) -> str:
        """Returns one of the booth's own sentences: the owner's wording if there is one, or else the phrasebook's."""
        showcase = self.showcase
        if owners := in_language({"greeting": showcase.greeting, "decline": showcase.decline}.get(key), language):
            return owners
        sentences = phrasebook(language).sentences
        kept = sentences["until_idle" if showcase.booth_mode else "for_an_hour"]
        values = {
            "name": showcase.assistant,
            "how_long": kept.format(seconds=f"{showcase.idle_seconds:g}"),
            "days": f"{showcase.log_days or 0:g}",
            "site": urlsplit(showcase.privacy_url or "").hostname,
            "hours": f"{self.settings.public_voice_hours:g}",
        }
        keys = self._what_is_kept() if key == "privacy" else self._abilities() if key == "abilities" else [key]
        return " ".join(sentences[each].format(**values) for each in keys)

    def facts(self) -> str:
        """Returns the same truths for a model's prompt."""
        showcase = self.showcase
        in_memory = "kept until the visitor leaves" if showcase.booth_mode else "kept for an hour"
        return _FACTS.format(name=showcase.assistant, kept="saved in a log" if showcase.keep_log else in_memory)

    def reminders(self, suspected: Collection[str]) -> list[str]:
        """Returns more of them, for a question that may have one of these intents."""
        reminders = {
            "privacy": f'Your privacy notice: "{self.say("privacy", "en")}"',
            "errand": "You have no access to the user's accounts or devices, and cannot book, send or set anything.",
        }
        return [reminder for intent, reminder in reminders.items() if intent in suspected]

    def without_own_words(self, reply: str) -> tuple[str, list[str]]:
        """Takes the booth's own sentences out of an earlier reply. Returns the rest, and the keys of those found."""
        if reply.startswith(tuple(book.sentences["you_said"] for book in phrasebooks().values())):
            return "", ["you_said"]
        found = []
        for text, key in self._every_sentence * 2:  # twice, for a reply that joins several
            if reply.startswith(text) or reply.endswith(text):
                reply = reply.removeprefix(text).removesuffix(text).strip()
                found.append(key)
        return reply, found

    @cached_property
    def _every_sentence(self) -> list[tuple[str, str]]:
        keys = [*ABOUT_ITSELF, *SMALL_TALK, "errand", "stop", "nothing_said", "nothing_more", "decline"]
        keys += ["no_text", "no_faces", "unreadable", "more", "not_the_rest"]
        said = {self.say(key, language): key for key in keys for language in {*phrasebooks(), *self.showcase.languages}}
        return sorted(said.items(), key=lambda each: -len(each[0]))

    def _what_is_kept(self) -> list[str]:
        showcase, settings = self.showcase, self.settings
        voice = "voice_for_hours" if settings.public else "voice_until_deleted"
        is_true = {
            "logged_for_days" if showcase.log_days else "kept_in_a_log": showcase.keep_log,
            "only_media" if showcase.keep_log else "words_and_media": True,
            "kept_in_the_tab": not showcase.booth_mode,
            "voice_erased_too" if showcase.booth_mode else voice: "voices" in showcase.tabs,
            "host_can_read": settings.operator_key,
            "goes_to_a_server": any(engine.spec.urls for engine in self.engines),
            "see_the_notice": showcase.privacy_url,
        }
        return [key for key, holds in is_true.items() if holds]

    def _abilities(self) -> list[str]:
        sees = any(engine.capabilities and engine.capabilities.max_pictures for engine in self.engines)
        return ["can_quote" if self.showcase.documents else "can_answer", *["can_see"] * sees, "cannot"]

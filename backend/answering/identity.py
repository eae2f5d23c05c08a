"""What the assistant says of itself. It is built from the settings, so that it is true of this booth."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from backend.answering.answer import Answer
from backend.config.settings import Settings
from backend.config.showcase import Showcase, in_language
from backend.documents.passages import Passage
from backend.engines.engine import Engine
from backend.gate.capabilities import Task
from backend.text.clauses import split_sentences
from backend.text.phrasebook import phrasebook

ABOUT_YOU = "About you"  # the section of a sheet
# Terse, because whole sentences about itself make SmolLM2-360M repeat itself and give its name as the visitor's.
_FACTS = "(About you: {name}, an AI, no clock, chats {kept}, {abilities}.)"
_ABILITIES = {
    "can_hear": "hear speech",
    "can_see": "see pictures that the user shows",
    "can_clone": "clone the user's voice",
}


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

    def answer(self, key: str, language: str | None) -> Answer:
        return Answer.of_the_booth(self.say(key, language), key)

    def facts(self) -> str:
        """Returns the true facts about the assistant, as lines for a model's prompt."""
        showcase, able = self.showcase, self._abilities()
        in_memory = "kept until the visitor leaves" if showcase.booth_mode else "kept for an hour"
        kept = "saved in a log" if showcase.keep_log else in_memory
        abilities = ", ".join(f"{'can' if key in able else 'cannot'} {what}" for key, what in _ABILITIES.items())
        return _FACTS.format(name=showcase.assistant, kept=kept, abilities=abilities)

    def passages(self) -> list[Passage]:
        """Returns the true facts about the assistant, as passages for a model that reads."""
        said = " ".join(self.say(key, "en") for key in ("name", "abilities", "privacy"))
        return [Passage(each, "", "", ABOUT_YOU) for each in split_sentences(said)]

    def reminders(self, suspected: Collection[str]) -> list[str]:
        """Returns further facts about the assistant, for a question that may have one of these intents."""
        reminders = {
            "privacy": f'Your privacy notice: "{self.say("privacy", "en")}"',
            "errand": "You have no access to the user's accounts or devices, and cannot book, send or set anything.",
        }
        return [reminder for intent, reminder in reminders.items() if intent in suspected]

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
        known = [engine.capabilities for engine in self.engines if engine.capabilities]
        is_true = {
            "can_quote" if self.showcase.documents else "can_answer": True,
            "can_hear": any(each.max_clips for each in known),
            "can_see": any(each.max_pictures for each in known),
            "can_clone": "voices" in self.showcase.tabs and any(each.task == Task.CLONE for each in known),
            "cannot": True,
        }
        return [key for key, holds in is_true.items() if holds]

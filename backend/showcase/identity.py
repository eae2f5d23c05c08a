"""The assistant's fixed answers about itself. They are built from the settings, so that they are true of this booth."""

from collections.abc import Sequence

from backend.config.settings import Settings
from backend.config.showcase import Showcase
from backend.engines.engine import Engine

SMALL_TALK = ("greeting", "wellbeing", "thanks", "goodbye", "assent")
UNSUPPORTED_INTENTS = {
    "clock": "I have no clock or calendar, so I can't tell you the time or the date.",
    "weather": "I can't look outside or get a forecast, so I don't know the weather.",
    "news": "I can't look anything up, so I don't know what is happening right now.",
    "errand": "I can't book, buy, send or set anything. All I can do is talk with you here.",
}


def own_words(intent: str, showcase: Showcase, settings: Settings, engines: Sequence[Engine]) -> str:
    who = f"I'm {showcase.assistant}, an AI assistant"
    return {
        **UNSUPPORTED_INTENTS,
        "name": f"{who}.",
        "ai": f"{who}. I'm software, not a person.",
        "maker": f"{who}. I run on open models, set up by this booth's host.",
        "abilities": _abilities(showcase, engines),
        "privacy": what_is_kept(showcase, settings, any(engine.spec.urls for engine in engines)),
        "greeting": showcase.greeting or f"Hello! {who}. What would you like to know?",
        "wellbeing": "I'm an AI, and ready to help. What would you like to know?",
        "thanks": "You're welcome.",
        "goodbye": "Goodbye, and thanks for stopping by.",
        "assent": "Is there anything else you'd like to know?",
    }[intent]


def what_is_kept(showcase: Showcase, settings: Settings, uses_other_servers: bool) -> str:
    sentences = []
    if showcase.keep_log:
        sentences.append("The text of your questions and my answers is saved in a log, until you or the host erase it.")
    what = "Your recordings and pictures are" if showcase.keep_log else "What you say and show me is"
    if showcase.booth_mode:
        sentences.append(f"{what} kept only in memory, and erased after {showcase.idle_seconds:g} idle seconds.")
    else:
        sentences.append(f"{what} kept only in memory, for up to an hour after you leave.")
        sentences.append("Your browser tab has a copy of the text until you close it.")
    if "voices" in showcase.tabs:
        until = f"for {settings.public_voice_hours:g} hours" if settings.public else "until you delete it"
        sentences.append(
            f"A voice that you clone is {'erased then too' if showcase.booth_mode else f'stored {until}'}."
        )
    if settings.operator_key:
        sentences.append("The host can read our conversation meanwhile.")
    if uses_other_servers:
        sentences.append("It also goes to a model server that the host chose, and I can't say what that keeps.")
    return " ".join(sentences)


def _abilities(showcase: Showcase, engines: Sequence[Engine]) -> str:
    able = ["answer questions from this booth's documents" if showcase.documents else "answer questions"]
    if any(engine.capabilities and engine.capabilities.max_pictures for engine in engines):
        able.append("describe a picture that you show me")
    return f"I can {', and '.join(able)}. I can't look things up or run errands."

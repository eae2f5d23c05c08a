"""What a transcript says about whose turn it is."""

import re

from backend.text.phrasebook import phrasebook, phrasebooks

_HUM = re.compile(r"[mh]+|hu+h|u+m+|[aeu]+h+[aeu]*[hm]*")  # "Mm-hmm", "Uh-huh", "Aha"
_MOST_WORDS = 4


def is_a_backchannel(text: str) -> bool:
    """Whether it only shows that the visitor is listening. Its language cannot be told from so little."""
    known = {word for book in phrasebooks().values() for word in book.backchannels.split()}
    words = _words(text)
    if is_asked(text):  # "Really?", but not "Huh?" or "You see it?"
        return len(words) == 1 and words[0] in known
    return 0 < len(words) <= _MOST_WORDS and all(word in known or _HUM.fullmatch(word) for word in words)


def is_unfinished(text: str, language: str | None) -> bool:
    """Whether it trails off. A listener ends even half a sentence with a full stop, so that proves nothing."""
    last = "".join(_words(text)[-1:])
    return text.rstrip().endswith(("...", "…", ",", "-")) or last in phrasebook(language).unfinished.split()


def is_asked(text: str) -> bool:
    return text.rstrip().endswith(("?", "？"))


def may_be_a_whole_question(text: str, language: str | None) -> bool:
    """Whether it only seems to trail off, as "What is it made of?" does."""
    return is_asked(text) and "".join(_words(text)[-1:]) in phrasebook(language).may_end_a_question.split()


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.lower())

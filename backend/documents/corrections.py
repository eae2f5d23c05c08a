"""Applies the owner's corrections to a document's passages."""

from collections.abc import Sequence
from dataclasses import replace

from backend.config.showcase import Correction
from backend.documents.content import Content
from backend.documents.kinds import document_name
from backend.documents.passages import Passage


def correction_of(passage: Passage, now: str) -> Correction:
    return Correction(document=passage.document, section=passage.section, was=passage.own, now=now)


class Corrections:
    """The owner's corrections. Each is matched by its passage's words, so it outlives a new version of the file."""

    def __init__(self, corrections: Sequence[Correction]) -> None:
        self._by_place = {(document_name(each.document), each.section, each.was): each for each in corrections}

    def of(self, passage: Passage) -> Correction | None:
        places = ((document_name(passage.document), section, passage.own) for section in (passage.section, None))
        return next(filter(None, map(self._by_place.get, places)), None)


def corrected(content: Content, corrections: Sequence[Correction]) -> Content:
    """Returns the corrected passages, and a warning for each correction whose passage is gone."""
    document = document_name(content.passages[0].document)
    if not (own := [each for each in corrections if document_name(each.document) == document]):
        return content
    found = list(map(Corrections(own).of, content.passages))
    passages = (
        _reworded(passage, " ".join(correction.now.split())) if correction else passage
        for passage, correction in zip(content.passages, found, strict=True)
        if not correction or correction.now
    )
    stale = sorted(each.was for each in set(own).difference(found))
    warning = 'Your change to "{}" no longer applies, as that passage is gone. Check what took its place.'
    return Content(tuple(passages), (*content.warnings, *(warning.format(each[:120]) for each in stale)))


def _reworded(passage: Passage, words: str) -> Passage:
    """A row stays a row of its table, under the name that the owner gives it."""
    passage = replace(passage, own=words, is_in_doubt=False, warning="")
    if not passage.is_a_row:
        return passage
    name = passage.name if words.startswith(f"{passage.name}: ") else words.rpartition(": ")[0].partition(": ")[0]
    return replace(passage, name=name).with_cells([("", words.removeprefix(f"{name}: "))])

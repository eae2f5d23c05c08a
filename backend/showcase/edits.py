"""What the owner has changed in the console, on top of the showcase file, and a bin of what that removed."""

import hashlib
import json
import re
import secrets
import time
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from backend.config.showcase import MAX_ANSWERS, Example, Faq, Showcase
from backend.config.toml_files import Strict, explain
from backend.documents.files import find_files
from backend.documents.kinds import document_name
from backend.errors import SetupError
from backend.text.terms import words_in

BIN_DAYS, BIN_SIZE = 30, 200

Kind = Literal["setting", "answer", "document"]
Slot = tuple[Kind, str]


class Change(Strict):
    """One setting, answer or document. A value of None removes the showcase file's own."""

    kind: Kind
    name: str  # the key, the answer's id, or the document's name
    value: Any = None  # an upload's is its path in the store
    digest: str = ""  # of a removed document, so that a later file of its name is not hidden too

    @property
    def slot(self) -> Slot:
        return self.kind, self.name

    @property
    def upload(self) -> str | None:
        return self.value if self.kind == "document" or self.slot == ("setting", "logo") else None


class Removal(Strict):
    """An entry in the bin. Bringing it back puts in `changes`, and takes out what is in the slots of `hiding`."""

    what: str
    changes: tuple[Change, ...] = ()
    hiding: tuple[Slot, ...] = ()
    time: float | None = None  # None for an upload that no list named, which never expires
    id: str = Field(default_factory=lambda: secrets.token_hex(3))


class Edits(Strict):
    changes: tuple[Change, ...] = ()  # the oldest first
    bin: tuple[Removal, ...] = ()  # the newest first

    def of(self, kind: Kind) -> dict[str, Change]:
        return {each.name: each for each in self.changes if each.kind == kind}

    @property
    def of_the_documents(self) -> list[Change]:
        return [each for each in self.changes if each.kind == "document" or each.slot == ("setting", "corrections")]

    @property
    def uploads(self) -> set[str]:
        binned = (change for removal in self.bin for change in removal.changes)
        return {each.upload for each in (*self.changes, *binned) if each.upload}

    def changed(self, what: str, put: Sequence[Change] = (), drop: Collection[Slot] = ()) -> "Edits":
        """Returns these edits with changes put in and slots emptied. What that removes goes to the bin as `what`."""
        slots = {*drop, *(each.slot for each in put)}
        replaced = tuple(each for each in self.changes if each.slot in slots and each not in put)
        hiding = tuple(each.slot for each in put if each.value is None and each not in self.changes)
        removals = [Removal(what=what, changes=replaced, hiding=hiding, time=time.time())] if replaced or hiding else []
        kept = (each for each in self.changes if each.slot not in slots)
        return Edits(changes=(*kept, *put), bin=(*removals, *self.bin)).expired()

    def without(self, removal: Removal) -> "Edits":
        return Edits(changes=self.changes, bin=tuple(each for each in self.bin if each != removal))

    def restored(self, removal: Removal) -> "Edits":
        return self.without(removal).changed(f"What gave way to: {removal.what}", removal.changes, removal.hiding)

    def expired(self) -> "Edits":
        oldest = time.time() - BIN_DAYS * 86_400
        recent = [each for each in self.bin if each.time and each.time > oldest][:BIN_SIZE]
        return Edits(changes=self.changes, bin=(*recent, *(each for each in self.bin if each.time is None)))

    def answers(self, file: Showcase) -> dict[str, Faq]:
        """Returns the answers in force by their ids, the console's newest first. Each question is in only one."""
        ours = self.of("answer")
        entries = {name: Faq.model_validate(each.value) for name, each in reversed(ours.items()) if each.value}
        entries |= {answer_id(each): each for each in file.faq if answer_id(each) not in ours}
        in_force, taken = {}, set[str]()
        for name, entry in entries.items():
            if rest := without_questions(entry, taken):
                in_force[name] = rest
            taken.update(map(question_key, entry.questions))
        return in_force

    def documents(self, file: Showcase, folder: Path) -> tuple[Path, ...]:
        """Returns the showcase file's documents that are neither replaced nor removed, and then the uploads."""
        if not (ours := self.of("document")):
            return file.documents

        def is_in_force(path: Path) -> bool:
            change = ours.get(document_name(path.name))
            return not change or not (change.value or change.digest == digest_of(path))

        files = find_files(file.documents)[0]
        theirs = list(filter(is_in_force, files))
        uploads = (folder / each.value for each in ours.values() if each.value)
        return (*(file.documents if theirs == files else theirs), *uploads)

    def applied(self, file: Showcase, folder: Path, documents: Sequence[Path]) -> Showcase:
        """Returns the showcase that visitors get. Paths start from `folder`."""
        settings = self.of("setting")
        try:
            given = {key: each.value for key, each in settings.items() if each.value is not None}
            own, answers = Showcase.model_validate(given, context=folder), self.answers(file)
        except ValidationError as error:
            raise SetupError(explain(error.errors())) from error
        if len(answers) > MAX_ANSWERS:
            raise SetupError(f"A showcase can have {MAX_ANSWERS} answers. Remove one first.")
        keys = {key: getattr(own, key) for key in settings}
        if "examples" in keys:
            keys["examples"] = tuple(_with_their_media(own.examples, file.examples))
        if answers or file.faq:
            keys["faq"] = tuple(answers.values())
        if documents or file.documents:
            keys["documents"] = tuple(documents)
        return file.with_keys(keys)


def answer_change(entry: Faq) -> Change:
    return Change(kind="answer", name=answer_id(entry), value=entry.model_dump(mode="json"))


def answer_id(entry: Faq) -> str:
    return hashlib.sha256(json.dumps(entry.model_dump(mode="json")).encode()).hexdigest()[:16]


_IN_FULL = {"what's": "what is", "whats": "what is", "where's": "where is", "it's": "it is", "i'm": "I am"}
_IN_FULL |= {"who's": "who is", "how's": "how is", "can't": "cannot", "n't": " not", "'re": " are"}
_SHORTENED = re.compile("(?i)(?:" + "|".join(_IN_FULL).replace("'", "['’]") + r")\b")
_NO_ACCENTS = dict.fromkeys(range(0x300, 0x370))


def question_key(question: str) -> str:
    """Returns a key that ignores a question's spacing, accents, contractions and punctuation: "Wi-Fi" is "wifi"."""
    spelt = _SHORTENED.sub(lambda found: _IN_FULL[found[0].lower().replace("’", "'")], question)
    words = [word for word in words_in(unicodedata.normalize("NFKD", spelt).translate(_NO_ACCENTS)) if word != "the"]
    return "".join(f" {word} " if word[0].isdigit() else word for word in words) or question


def without_questions(entry: Faq, keys: Collection[str]) -> Faq | None:
    rest = tuple(each for each in entry.questions if question_key(each) not in keys)
    return entry.model_copy(update={"questions": rest}) if rest else None


def digest_of(document: Path) -> str:
    try:
        with document.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise SetupError(f"{document} cannot be read: {error.strerror}.") from error


def _with_their_media(examples: Iterable[Example], originals: Sequence[Example]) -> Iterable[Example]:
    """Gives the console's examples the picture and recording of the file's example with the same label."""
    for example in examples:
        same = [each for each in originals if each.label == example.label and (each.picture or each.audio)]
        yield from same or [example]

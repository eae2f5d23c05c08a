"""The changes that the console can make. Each returns once it is in force, or raises and changes nothing."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from backend.config.showcase import Correction, Faq, Showcase
from backend.config.toml_files import explain
from backend.documents.corrections import Corrections, correction_of
from backend.documents.files import find_files
from backend.documents.kinds import KINDS, NAMES, document_name
from backend.documents.passages import Passage
from backend.errors import BadInput, NotFound, SetupError
from backend.showcase.edit_store import Uploads, upload_path
from backend.showcase.edits import (
    Change,
    Edits,
    Removal,
    Slot,
    answer_change,
    answer_id,
    digest_of,
    question_key,
    without_questions,
)
from backend.showcase.loader import Edit, ShowcaseLoader


@dataclass(frozen=True)
class Document:
    name: str
    size: int
    passages: tuple[Passage, ...]
    warnings: tuple[str, ...]


class BadValues(BadInput):
    def __init__(self, by_key: dict[str, str]) -> None:
        super().__init__(" ".join(by_key.values()))
        self.by_key = by_key


class Editor:
    def __init__(self, loader: ShowcaseLoader, apply: Callable[[Edit], Awaitable[None]]) -> None:
        self._loader, self._apply, self._store = loader, apply, loader.store

    def documents(self) -> list[Document]:
        loaded = self._loader.loaded
        files = zip(loaded.documents.files, loaded.documents.sizes, loaded.documents.passages, strict=True)
        return [
            Document(document_name(file.name), size, passages, loaded.warnings_by_file[file])
            for file, size, passages in files
        ]

    def passages(self, name: str) -> list[tuple[Passage, Correction | None]]:
        """Returns a document's passages as they were read, each with the owner's correction."""
        loaded = self._loader.loaded
        corrections = Corrections(loaded.showcase.corrections)
        files = zip(loaded.documents.files, loaded.documents.as_read, strict=True)
        return [(each, corrections.of(each)) for file, its in files if document_name(file.name) == name for each in its]

    async def correct_passage(self, passage: Passage, now: str | None) -> None:
        """Rewords a passage. An empty `now` leaves it out, and None puts it back as it was read."""

        def correct(edits: Edits) -> Edits:
            earlier = edits.applied(self._loader.file, self._store.folder, ()).corrections
            replaced = Corrections(earlier).of(passage)
            kept = [each for each in earlier if each != replaced]
            value = [each.model_dump() for each in kept]
            if now is not None and now.strip() != passage.own:
                value.append(correction_of(passage, "").model_dump() | {"now": now})
            self.check({"corrections": value})
            return edits.changed("The earlier corrections", [Change(kind="setting", name="corrections", value=value)])

        await self.change(correct)

    def answers(self) -> dict[str, Faq]:
        return self._loader.edits.answers(self._loader.file)

    async def put_document(self, name: str, data: bytes) -> Document:
        name, path = document_name(name), upload_path(name, data)
        if Path(name).suffix.lower() not in KINDS:
            raise BadInput(f"{name} is not {NAMES}. Export it as one.")
        self._check_it_names_one(name)
        put = [Change(kind="document", name=name, value=path)]
        await self.change(lambda edits: edits.changed(f"An earlier {name}", put), {path: lambda: data})
        return next(each for each in self.documents() if each.name == name)

    async def remove_document(self, name: str) -> None:
        def remove(edits: Edits) -> Edits:
            if name not in (each.name for each in self.documents()):
                raise NotFound("There is no document of that name. List them, and use one of those.")
            files = (each for each in find_files(self._loader.file.documents)[0] if document_name(each.name) == name)
            hiding = [Change(kind="document", name=name, digest=digest_of(each)) for each in files]
            return edits.changed(f"Document {name}", hiding, [("document", name)])

        self._check_it_names_one(name := document_name(name))
        await self.change(remove)

    async def set_keys(self, keys: Mapping[str, Any], logo: tuple[str, bytes] | None = None) -> None:
        """Sets keys of the showcase. None gives one the built-in default."""
        uploads = {}
        if logo:
            keys = {**keys, "logo": upload_path(*logo)}
            uploads = {keys["logo"]: lambda: logo[1]}

        def put(edits: Edits) -> Edits:
            self.check(keys)
            unset = [
                key for key, value in keys.items() if value is None and key not in self._loader.file.model_fields_set
            ]
            changes = [Change(kind="setting", name=key, value=keys[key]) for key in keys if key not in unset]
            return edits.changed(f"The earlier {', '.join(keys)}", changes, [("setting", key) for key in unset])

        await self.change(put, uploads)

    def check(self, keys: Mapping[str, Any]) -> Showcase:
        try:
            given = {key: value for key, value in keys.items() if value is not None}
            return Showcase.model_validate(given, context=self._store.folder)
        except ValidationError as error:
            said = {str(each["loc"][0]): explain([{**each, "loc": ()}]) for each in error.errors()}
            raise BadValues(
                {key: self._without_paths(text[0].upper() + text[1:]) for key, text in said.items()}
            ) from error

    async def save_answer(self, questions: list[str], answer: str | dict[str, str], replacing: str = "") -> str:
        """Saves an answer, which takes its questions from any other, and returns its id. `replacing` is an id too."""
        try:
            entry = Faq.model_validate({"questions": questions, "answer": answer})
        except ValidationError as error:
            raise BadInput("Write 1 to 20 questions of up to 500 characters, and an answer of up to 2,000.") from error
        if any(map(self._loader.loaded.owners_blocked.found_in, entry.answer.values())):
            raise BadInput("This answer has one of your blocked words, so it would never be said. Word it otherwise.")

        def save(edits: Edits) -> Edits:
            put, drop = self._hiding(replacing), list[Slot]([("answer", replacing)])
            for name, change in edits.of("answer").items():
                older = Faq.model_validate(change.value) if change.value and name != replacing else None
                if older and (rest := without_questions(older, {*map(question_key, entry.questions)})) != older:
                    drop.append(change.slot)
                    put += [answer_change(rest)] if rest else []
            put = [each for each in put if each.name != answer_id(entry)]
            return edits.changed(f'An earlier answer to "{entry.questions[0]}"', [*put, answer_change(entry)], drop)

        await self.change(save)
        return answer_id(entry)

    async def remove_answer(self, name: str) -> None:
        def remove(edits: Edits) -> Edits:
            if not (entry := edits.answers(self._loader.file).get(name)):
                raise NotFound("Click an answer in the table first.")
            return edits.changed(f'The answer to "{entry.questions[0]}"', self._hiding(name), [("answer", name)])

        await self.change(remove)

    async def revert(self, slot: Slot, what: str) -> None:
        """Takes one change out, so that the showcase file's own is in force."""
        await self.change(lambda edits: edits.changed(what, drop=[slot]))

    async def start_afresh(self) -> None:
        await self.change(lambda edits: edits.changed("All changes", drop=[each.slot for each in edits.changes]))

    async def restore(self, removal_id: str) -> None:
        await self.change(lambda edits: edits.restored(_removal(edits, removal_id)))

    async def delete_for_good(self, removal_id: str) -> None:
        await self.change(lambda edits: edits.without(_removal(edits, removal_id)))

    async def expire_the_bin(self) -> None:
        if len(self._loader.edits.expired().bin) < len(self._loader.edits.bin):
            await self.change(Edits.expired)

    async def change(self, edit: Edit, uploads: Uploads | None = None) -> None:
        """Stores the uploads and makes the edit. A client that leaves does not stop it halfway."""

        async def make(uploads: Uploads) -> None:
            try:
                await asyncio.to_thread(self._store.put_uploads, uploads)
                await self._apply(edit)
            except SetupError as error:
                raise BadInput(self._without_paths(str(error))) from error
            finally:
                self._store.delete_uploads(uploads.keys() - self._loader.edits.uploads)

        await asyncio.shield(make(uploads or {}))

    def _hiding(self, name: str) -> list[Change]:
        """Returns the change that removes this answer, if it is the showcase file's."""
        return [Change(kind="answer", name=name)] if name in map(answer_id, self._loader.file.faq) else []

    def _check_it_names_one(self, name: str) -> None:
        if sum(each.name == name for each in self.documents()) > 1:
            raise BadInput(f"The showcase's folders have several files called {name}. Change or rename them there.")

    def _without_paths(self, text: str) -> str:
        return re.sub(rf"{re.escape(str(self._store.folder))}/files/\w+/", "", text)


def _removal(edits: Edits, removal_id: str) -> Removal:
    if not (found := [each for each in edits.bin if each.id == removal_id]):
        raise NotFound("Click a row of what was removed first.")
    return found[0]

"""The changes that the console can make. Each returns once it is in force, or raises and changes nothing."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from backend.config.settings import checked_sites
from backend.config.showcase import Faq, Showcase
from backend.config.toml_files import explain
from backend.errors import BadInput, NotFound, SetupError
from backend.showcase.documents.kinds import KINDS, NAMES
from backend.showcase.documents.passages import Passage
from backend.showcase.edits import Edits, checked_name
from backend.showcase.loader import Edit, ShowcaseLoader


@dataclass(frozen=True)
class Document:
    name: str
    size: int
    passages: tuple[Passage, ...]
    warnings: tuple[str, ...]


class BadValues(BadInput):
    def __init__(self, by_key: dict[str, str]) -> None:
        super().__init__(" ".join(f"{key}: {problem}" for key, problem in by_key.items()))
        self.by_key = by_key


class Editor:
    def __init__(self, loader: ShowcaseLoader, reload: Callable[[Edit], Awaitable[None]]) -> None:
        self._loader, self._reload, self._store = loader, reload, loader.store

    def documents(self) -> list[Document]:
        loaded = self._loader.loaded
        files = zip(loaded.documents.files, loaded.documents.sizes, loaded.documents.passages, strict=True)
        return [Document(file.name, size, passages, loaded.warnings_by_file[file]) for file, size, passages in files]

    async def put_document(self, name: str, data: bytes) -> Document:
        def put(edits: Edits) -> Edits:
            nonlocal name
            if Path(name := checked_name(name)).suffix.lower() not in KINDS:
                raise SetupError(f"{name} is not {NAMES}. Export it as one.")
            self._check_it_names_one(name)
            return replace(edits, documents=edits.documents | {name: self._store.add_file(name, data)})

        await self._change(put)
        return next(each for each in self.documents() if each.name == name)

    async def remove_document(self, name: str) -> None:
        def remove(edits: Edits) -> Edits:
            if name not in (each.name for each in self.documents()):
                raise NotFound("There is no document of that name. List them, and use one of those.")
            self._check_it_names_one(name)
            documents = {its: path for its, path in edits.documents.items() if its != name}
            return replace(edits, documents=documents, removed=[*dict.fromkeys([*edits.removed, name])])

        await self._change(remove)

    async def set_keys(self, keys: Mapping[str, Any], logo: tuple[str, bytes] | None = None) -> None:
        """Sets keys of the showcase. None takes one back to its default."""

        def put(edits: Edits) -> Edits:
            new = dict(keys) | ({"logo": self._store.add_file(checked_name(logo[0]), logo[1])} if logo else {})
            self.check(new)
            return replace(edits, keys=edits.keys | new)

        await self._change(put)

    def check(self, keys: Mapping[str, Any]) -> Showcase:
        try:
            given = {key: value for key, value in keys.items() if value is not None}
            return Showcase.model_validate(given, context=self._store.folder)
        except ValidationError as error:
            said = {str(each["loc"][0]): explain([{**each, "loc": ()}]) for each in error.errors()}
            raise BadValues(
                {key: self._without_paths(text[0].upper() + text[1:]) for key, text in said.items()}
            ) from error

    async def add_answer(self, questions: list[str], answer: str) -> None:
        try:
            entry = Faq.model_validate({"questions": questions, "answer": answer})
        except ValidationError as error:
            raise BadInput("Write 1 to 20 questions of up to 500 characters, and an answer of up to 2,000.") from error
        if self._loader.loaded.owners_blocked.found_in(answer):
            raise BadInput("This answer has one of your blocked words, so it would never be said. Word it otherwise.")
        await self._change(lambda edits: edits.with_answer(entry))

    async def remove_answer(self, question: str) -> None:
        def remove(edits: Edits) -> Edits:
            if (kept := [each for each in edits.faq if question not in each["questions"]]) == edits.faq:
                raise NotFound("There is no saved answer to that. Click one in the table first.")
            return replace(edits, faq=kept)

        await self._change(remove)

    async def set_frame_sites(self, sites: str) -> None:
        try:
            checked = checked_sites(sites)
        except ValueError as error:
            raise BadInput(f"{error}.") from error
        await self._change(lambda edits: replace(edits, frame_sites=checked))

    def _check_it_names_one(self, name: str) -> None:
        if sum(each.name == name for each in self.documents()) > 1:
            raise SetupError(f"The showcase's folders have several files called {name}. Change or rename them there.")

    async def _change(self, edit: Edit) -> None:
        try:
            await self._reload(edit)
        except SetupError as error:
            raise BadInput(self._without_paths(str(error))) from error

    def _without_paths(self, text: str) -> str:
        return re.sub(rf"{re.escape(str(self._store.folder))}/files/\w+/", "", text)

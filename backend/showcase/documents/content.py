"""What was read from one document, and its form in the cache. A table is stored once for all its passages."""

import json
from dataclasses import dataclass
from typing import Self

from backend.showcase.documents.passages import Passage
from backend.text.tables import Grid


@dataclass(frozen=True)
class Content:
    passages: tuple[Passage, ...]
    warnings: tuple[str, ...]

    def as_json(self) -> str:
        grids = {id(each.grid): each.grid for each in self.passages if each.grid}
        passages = [vars(each) | {"grid": each.grid and str(id(each.grid))} for each in self.passages]
        fields = {key: [getattr(grid, name) for name in Grid.__match_args__] for key, grid in grids.items()}
        return json.dumps({"passages": passages, "grids": fields, "warnings": self.warnings})

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        stored = json.loads(text)
        grids = {
            key: Grid(tuple(things), tuple(attributes), tuple(map(tuple, cells)), *rest)
            for key, (things, attributes, cells, *rest) in stored["grids"].items()
        }
        passages = (Passage(**each | {"grid": grids.get(each["grid"])}) for each in stored["passages"])
        return cls(tuple(passages), tuple(stored["warnings"]))

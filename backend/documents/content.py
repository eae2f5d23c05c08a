"""What was read from one document, and its form in the cache."""

import json
from dataclasses import dataclass
from typing import Self

from backend.documents.passages import Passage


@dataclass(frozen=True)
class Content:
    passages: tuple[Passage, ...]
    warnings: tuple[str, ...]

    def as_json(self) -> str:
        return json.dumps({"passages": list(map(vars, self.passages)), "warnings": self.warnings})

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        stored = json.loads(text)
        passages = (Passage(**each | {"cells": tuple(map(tuple, each["cells"]))}) for each in stored["passages"])
        return cls(tuple(passages), tuple(stored["warnings"]))

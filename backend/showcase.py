"""What the page is called, how it looks and what it offers: one TOML file, no code."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from assets import ASSETS
from backend.profile import Strict, read_toml


class Example(Strict):
    tab: Literal["talk", "pictures"]
    label: str
    text: str = ""
    audio: Path | None = None
    picture: Path | None = None


class Showcase(Strict):
    title: str
    tagline: str
    accent: str = Field(pattern="^#[0-9a-fA-F]{6}$")
    system_prompt: str
    examples: tuple[Example, ...]


def load_showcase() -> Showcase:
    showcase = read_toml(ASSETS / "showcase.toml", Showcase)
    examples = [
        example.model_copy(
            update={key: ASSETS / path for key in ("audio", "picture") if (path := getattr(example, key))}
        )
        for example in showcase.examples
    ]
    return showcase.model_copy(update={"examples": tuple(examples)})

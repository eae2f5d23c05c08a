"""What the page is called, how it looks and what it offers: one TOML file, no code."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, ValidationInfo, model_validator

from assets import ASSETS
from backend.config.profile import Strict, read_toml

_LOGO_KINDS = (".png", ".jpg", ".jpeg", ".svg", ".webp", ".gif", ".avif")


def _beside_the_showcase(path: Path, info: ValidationInfo) -> Path:
    path = Path(info.context or ".", path.expanduser()).absolute()
    if not path.is_file():
        raise ValueError(f"there is no file {path}; paths start from the showcase file's folder")
    return path


def _has_a_file(tab: str) -> str:
    names = sorted(file.stem for file in (ASSETS.parent / "ui" / "tabs").glob("[!_]*.py"))
    if tab not in names:
        raise ValueError(f"there is no such tab; use {', '.join(names)}")
    return tab


Tab = Annotated[str, AfterValidator(_has_a_file)]
File = Annotated[Path, AfterValidator(_beside_the_showcase)]


class Example(Strict):
    tab: Literal["talk", "pictures"] = "talk"
    label: str = Field(min_length=1)
    text: str = ""
    audio: File | None = None
    picture: File | None = None

    @model_validator(mode="after")
    def _suits_its_tab(self) -> Self:
        if self.tab == "pictures" and not self.picture:
            raise ValueError('an example for the "pictures" tab needs a picture')
        return self

    @property
    def question(self) -> str:
        return self.text or ("" if self.audio else self.label)


class Showcase(Strict):
    """docs/configuration.md describes each key."""

    title: str = Field("Omnibooth", min_length=1)
    tagline: str = "Speak. Show. Listen."
    logo: File | None = None
    accent: str = "#5b4bf0"
    system_prompt: str = Field(
        "You are a friendly voice assistant. Answer in one to three short sentences of plain speech.", max_length=8000
    )
    tabs: tuple[Tab, ...] = Field(("talk", "pictures", "voices", "compare", "engine_room"), min_length=1)
    examples: tuple[Example, ...] = ()
    booth_mode: bool = False
    idle_seconds: PositiveFloat = 120

    @model_validator(mode="after")
    def _can_be_shown(self) -> Self:
        digits = self.accent.removeprefix("#")
        if self.accent == digits or len(digits) not in (3, 6) or digits.strip("0123456789abcdefABCDEF"):
            raise ValueError('accent must be a colour such as "#0a7d5a"')
        if self.logo and self.logo.suffix.lower() not in _LOGO_KINDS:
            raise ValueError(f"browsers cannot show this logo; use one of {', '.join(_LOGO_KINDS)}")
        return self


def load_showcase(file: Path | None = None) -> Showcase:
    """The owner's keys, over those of the page as it comes."""
    ours = read_toml(ASSETS / "showcase.toml", Showcase)
    theirs = read_toml(file.expanduser(), Showcase) if file else Showcase()
    return ours.model_copy(update={key: getattr(theirs, key) for key in theirs.model_fields_set})

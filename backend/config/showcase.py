"""Loads the showcase: the TOML file that sets the page's title and look, and what its assistant says."""

import hashlib
import math
import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Literal, Self
from xml.etree import ElementTree

from PIL import Image
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from assets import ASSETS
from backend.config.settings import checked_site
from backend.config.toml_files import AFTER_A_TABLE, Strict, read_toml
from backend.errors import BadInput
from backend.media.audio import check_audio
from backend.media.pictures import decode_picture
from backend.text.languages import LANGUAGES

MAX_ANSWERS = 500
LOGO_KINDS = (".png", ".jpg", ".jpeg", ".svg", ".webp", ".gif", ".avif")
_PATH_MISTAKES = {
    r"[\\\0-\x1f]": "write a path with / in place of the backslash",  # TOML reads "img\top.png" with a tab
    "[\xa0\u202f\u2009]": "its name has a no-break space; type a plain one",
    "[“”‘’]": "its name has curly quotes; remove them",
}


def _resolve_from_showcase(path: Path, info: ValidationInfo) -> Path:
    path = Path(info.context or ".", path.expanduser()).absolute()
    if not path.exists():
        hints = (hint for pattern, hint in _PATH_MISTAKES.items() if re.search(pattern, str(path)))
        shown = str(path).encode("unicode_escape").decode() if re.search(r"[\0-\x1f]", str(path)) else path
        raise ValueError(f"there is no file {shown}; " + next(hints, "paths start from the showcase file's folder"))
    return path


def _is_a_file(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"{path} is a folder; name a file")
    return path


def _tab_exists(tab: str) -> str:
    names = sorted(file.stem for file in (ASSETS.parent / "ui" / "tabs").glob("[!_]*.py"))
    if tab not in names:
        raise ValueError(f"there is no such tab; use {', '.join(names)}")
    return tab


def _can_be_shown(logo: Path) -> Path:
    if logo.suffix.lower() not in LOGO_KINDS:
        raise ValueError(f"browsers cannot show this logo; use one of {', '.join(LOGO_KINDS)}")
    try:
        if logo.suffix.lower() != ".svg":
            with Image.open(logo, formats=("PNG", "JPEG", "WEBP", "GIF", "AVIF")) as opened:
                opened.load()
        elif not ElementTree.parse(logo).getroot().tag.endswith("}svg"):
            raise ValueError("it has no svg element in SVG's namespace")
    except (OSError, ValueError, SyntaxError) as error:
        raise ValueError(f"{logo} is not a picture that browsers can show; export it again") from error
    return logo


def _validated_by(check: Callable[[bytes, float], object]) -> AfterValidator:
    def checked(file: Path) -> Path:
        try:
            check(file.read_bytes(), math.inf)
        except BadInput as error:
            raise ValueError(f"{file}: {error.message.rstrip('.')}") from error
        return file

    return AfterValidator(checked)


def _is_a_colour(accent: str) -> str:
    if not re.fullmatch(r"#(?:[0-9a-fA-F]{3}){1,2}", accent):
        raise ValueError('it must be a colour such as "#0a7d5a"')
    return accent


def _is_a_web_address(address: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#]+\S*", address):
        raise ValueError('it must be an address such as "https://example.com/privacy"')
    return address


def _to_language_code(language: str) -> str:
    """Convert a language tag or name, such as "en-GB" or "English", to its code."""
    named = {name.lower(): code for code, name in LANGUAGES.items()}.get(language.lower())
    if (code := named or re.split("[-_]", language.lower())[0]) not in LANGUAGES:
        raise ValueError(f'"{language}" is not a language here; use one of {", ".join(LANGUAGES)}')
    return code


def _a_name_or_a_file(voice: str, info: ValidationInfo) -> str:
    return str(_is_a_file(_resolve_from_showcase(Path(voice), info))) if is_voice_file(voice) else voice.lower()


def _as_a_table(wording: object) -> object:
    return {"*": wording} if isinstance(wording, str) else wording


def in_language(wording: dict[str, str] | None, language: str | None) -> str | None:
    """Return the owner's sentence for a language, if they gave one."""
    return wording.get(language or "en", wording.get("*")) if wording else None


def in_some_language(wording: dict[str, str], language: str | None) -> str:
    """Return the owner's words for a language, or else their first."""
    return in_language(wording, language) or next(iter(wording.values()))


def with_language(wording: dict[str, str] | None, language: str, words: str) -> dict[str, str]:
    """Returns a wording in which the words that `in_some_language` gives are changed. Its other languages stay."""
    if not wording:
        return {"*": words}
    return wording | {next(key for key in (language, "*", *wording) if key in wording): words}


def is_voice_file(voice: str) -> bool:
    return voice.lower().endswith(".json")


Tab = Annotated[str, AfterValidator(_tab_exists)]
FileOrFolder = Annotated[Path, AfterValidator(_resolve_from_showcase)]
File = Annotated[FileOrFolder, AfterValidator(_is_a_file)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=80)]
Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Language = Annotated[str, AfterValidator(_to_language_code)]
_LanguageOrAny = Annotated[str, AfterValidator(lambda key: key if key == "*" else _to_language_code(key))]
# One sentence for every language, or a table with one for each.
Wording = Annotated[dict[_LanguageOrAny, Sentence], BeforeValidator(_as_a_table), Field(min_length=1)]
Paragraph = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
LongWording = Annotated[dict[_LanguageOrAny, Paragraph], BeforeValidator(_as_a_table), Field(min_length=1)]


class Faq(Strict):
    questions: tuple[Sentence, ...] = Field(min_length=1, max_length=20)
    answer: LongWording


class Correction(Strict):
    document: str
    section: str | None = None  # with none, it holds in every section
    was: str = Field(min_length=1)
    now: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)] = ""  # with none, it is left out


class Example(Strict):
    tab: Literal["talk", "pictures"] = "talk"
    label: str = Field(min_length=1)
    text: str = ""
    language: Language | None = None  # of its recording
    audio: Annotated[File, _validated_by(check_audio)] | None = None
    picture: Annotated[File, _validated_by(decode_picture)] | None = None

    @model_validator(mode="after")
    def _suits_its_tab(self) -> Self:
        if self.tab == "pictures" and not self.picture:
            raise ValueError('an example for the "pictures" tab needs a picture')
        return self

    @property
    def question(self) -> str:
        return self.text or ("" if self.audio else self.label)


class Showcase(Strict):
    """docs/showcase.md describes each key."""

    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] = "Omnibooth"
    tagline: str = "Speak. Show. Listen."
    logo: Annotated[File, AfterValidator(_can_be_shown)] | None = None
    accent: Annotated[str, AfterValidator(_is_a_colour)] = "#5b4bf0"
    system_prompt: str = Field(
        "You are a friendly voice assistant. Answer in one to three short sentences of plain speech.", max_length=8000
    )
    tabs: tuple[Tab, ...] = Field(("talk", "pictures", "transcribe", "voices", "compare", "engine_room"), min_length=1)
    examples: tuple[Example, ...] = ()
    booth_mode: bool = False
    idle_seconds: PositiveFloat = 120
    visitor_settings: bool | None = None

    name: Words | None = None
    greeting: Wording | None = None
    voice: Annotated[Sentence, AfterValidator(_a_name_or_a_file)] | None = None
    languages: tuple[Language, ...] = ()
    documents: tuple[FileOrFolder, ...] = ()
    corrections: tuple[Correction, ...] = Field((), max_length=2000)
    pitch: LongWording | None = None
    faq: tuple[Faq, ...] = Field((), max_length=MAX_ANSWERS)
    answers: Literal["auto", "quote", "compose"] = "auto"
    decline: Wording | None = None
    vocabulary: tuple[Words, ...] = Field((), max_length=100)
    blocked_words: tuple[Words, ...] = Field((), max_length=10_000)
    pronounce: dict[Words, Words] = Field({}, max_length=500)
    keep_log: bool = False
    log_days: Annotated[float, Field(gt=0, le=36_500)] | None = None
    privacy_url: Annotated[Sentence, AfterValidator(_is_a_web_address)] | None = None
    frame_ancestors: tuple[Annotated[str, AfterValidator(checked_site)], ...] = ()

    @field_validator("pronounce", mode="before")
    @classmethod
    def _holds_no_other_key(cls, words: object) -> object:
        for key in sorted(cls.model_fields.keys() & words.keys()) if isinstance(words, dict) else ():
            raise ValueError(f'"{key}" {AFTER_A_TABLE} To change how that word is said, write it with a capital')
        return words

    @property
    def assistant(self) -> str:
        """The name that the assistant calls itself."""
        return self.name or self.title

    @property
    def first_language(self) -> str:
        return self.languages[0] if self.languages else "en"

    @property
    def is_branded(self) -> bool:
        return bool(self.title != Showcase.model_fields["title"].default or self.logo or self.documents or self.pitch)

    @cached_property
    def logo_version(self) -> str:
        """A digest of the logo, so that one replaced under the same name reaches open pages."""
        try:
            return hashlib.sha256(self.logo.read_bytes()).hexdigest()[:12] if self.logo else ""
        except OSError:
            return ""

    def with_keys(self, keys: Mapping[str, object]) -> "Showcase":
        """Return it with these keys, which must have been validated."""
        own = {key: getattr(self, key) for key in self.model_fields_set} | dict(keys)
        showcase = self.model_construct(**own)  # type: ignore[arg-type]
        if "examples" in own or showcase.is_branded:
            return showcase
        return self.model_construct(set(own), **own, examples=_demo_examples())  # type: ignore[arg-type]

    def as_the_page_shows_it(self) -> dict[str, object]:
        """Return the settings that the page shows. An open page must reload if one of them changes."""
        server_only = {
            "system_prompt",
            "name",
            "voice",
            "documents",
            "corrections",
            "pitch",
            "faq",
            "answers",
            "decline",
            "vocabulary",
            "blocked_words",
            "frame_ancestors",
        }
        shown = self.model_dump(exclude={*server_only, "pronounce", "idle_seconds"}, exclude_unset=True)
        return shown | {"logo": self.logo_version}


@cache
def _demo_examples() -> tuple[Example, ...]:
    return read_toml(ASSETS / "examples" / "examples.toml", Showcase).examples


def load_showcase(file: Path | None = None) -> Showcase:
    """Load the built-in showcase, and apply the keys of the owner's file over it."""
    defaults = read_toml(ASSETS / "showcase.toml", Showcase)
    overrides = read_toml(file.expanduser(), Showcase) if file else Showcase()
    return defaults.with_keys({key: getattr(overrides, key) for key in overrides.model_fields_set})

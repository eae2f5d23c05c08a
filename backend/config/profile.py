"""A profile says which engines to run. It is strict data: an unknown key is an error."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from assets import ASSETS
from backend.errors import SetupError

Role = Literal["listen", "respond", "speak"]
Kind = Literal["embedded", "vllm", "vllm-omni", "llama.cpp", "remote"]
Variant = Literal["Base", "CustomVoice", "VoiceDesign"]

ROLE_LABELS: dict[Role, str] = {"listen": "Listens", "respond": "Answers", "speak": "Speaks"}


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


Schema = TypeVar("Schema", bound=BaseModel)

# The roles that each kind of engine can have, and the keys that only it reads. Its class is in engines/kinds.
_KINDS: dict[Kind, tuple[set[Role], set[str]]] = {
    "embedded": ({"listen", "respond", "speak"}, {"device", "int8", "voices", "fallback", "voice_packs"}),
    "vllm": ({"listen", "respond"}, {"args", "memory_gb"}),
    "vllm-omni": ({"speak"}, {"args", "memory_gb"}),
    "llama.cpp": ({"respond"}, {"args", "fallback"}),
    "remote": ({"listen", "respond", "speak"}, {"urls", "api_key_env", "voices"}),
}


class EngineSpec(Strict):
    """One [engines.NAME] table. docs/configuration.md describes each key."""

    role: Role
    kind: Kind
    model: str = Field(min_length=1)
    revision: str | None = Field(None, min_length=1)
    family: str | None = None
    variant: Variant | None = None
    context: PositiveInt | None = None
    max_requests: PositiveInt | None = None
    urls: tuple[str, ...] = ()
    api_key_env: str | None = None
    args: tuple[str, ...] = ()
    memory_gb: PositiveFloat | None = None
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    int8: bool = True
    voices: tuple[str, ...] = ()
    fallback: str | None = None
    voice_packs: str | None = None

    @property
    def runs_on_vllm(self) -> bool:
        return self.kind in ("vllm", "vllm-omni")

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        roles, keys = _KINDS[self.kind]
        if self.role not in roles:
            able = " or ".join(f'"{kind}"' for kind, (others, _) in _KINDS.items() if self.role in others)
            raise ValueError(f'kind "{self.kind}" cannot have the role "{self.role}"; use {able}')
        for key in sorted(self.model_fields_set - keys):
            if any(key in others for _, others in _KINDS.values()):
                raise ValueError(f'"{key}" means nothing for kind "{self.kind}"; remove it')
        if self.voices and self.urls and self.role != "speak":
            raise ValueError('"voices" is for the role "speak"; remove it')
        if self.kind == "remote" and not self.urls:
            raise ValueError('a remote engine needs urls = ["http://HOST:PORT/v1"]')
        if any(not url.startswith(("http://", "https://")) for url in self.urls):
            raise ValueError("each of urls must start with http:// or https://")
        return self


class _ProfileFile(Strict):
    engines: dict[str, EngineSpec] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        for name in self.engines:
            if name == "default" or not name.replace("-", "").replace("_", "").replace(".", "").isalnum():
                raise ValueError(f'"{name}" cannot name an engine; use letters, digits, ".", "-" and "_"')
        return self


@dataclass(frozen=True)
class Profile:
    name: str
    engines: dict[str, EngineSpec]
    why: str = ""  # when it was picked by hardware


def load_profile(name_or_file: str) -> Profile:
    built_in = {path.stem: path for path in sorted((ASSETS / "profiles").glob("*.toml"))}
    path = built_in.get(name_or_file, Path(name_or_file).expanduser())
    if not path.is_file():
        raise SetupError(f'There is no profile "{name_or_file}". Use auto, {", ".join(built_in)} or a TOML file.')
    return Profile(path.stem, read_toml(path, _ProfileFile).engines)


def read_toml(path: Path, schema: type[Schema]) -> Schema:
    try:
        raw = path.read_bytes()
        # Windows editors add a byte-order mark, and PowerShell writes UTF-16.
        text = raw.decode("utf-16" if raw[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
        return schema.model_validate(tomllib.loads(text), context=path.parent)
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}.") from error
    except ValidationError as error:
        raise SetupError(f"{path}: {explain(error.errors())}") from error


def explain(problems: list[Any]) -> str:
    """Pydantic's findings as sentences that name the key."""
    sentences = []
    for problem in problems[:5]:
        key = ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            sentences.append(f'unknown key "{key}"; remove it or check its spelling.')
        else:
            sentences.append(f"{key}: {problem['msg'].removeprefix('Value error, ')}.".removeprefix(": "))
    return " ".join(sentences)

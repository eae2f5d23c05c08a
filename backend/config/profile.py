"""Loads and validates a profile, the TOML file that lists the engines to run. An unknown key is an error."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from assets import ASSETS
from backend.config.toml_files import Strict, read_toml
from backend.errors import SetupError

Role = Literal["listen", "respond", "speak", "retrieve", "read", "check"]
Kind = Literal["embedded", "vllm", "vllm-omni", "llama.cpp", "remote"]
Variant = Literal["Base", "CustomVoice", "VoiceDesign"]

ANY_MODEL = "default"  # a remote engine's model, where its server has only one
# The booth adds these engines to search documents, read pictures and check claims. No profile names them.
HELPER_ROLES: tuple[Role, ...] = ("retrieve", "read", "check")
ROLE_LABELS: dict[Role, str] = {
    "listen": "Listens",
    "respond": "Answers",
    "speak": "Speaks",
    "retrieve": "Looks up",
    "read": "Reads",
    "check": "Checks",
}

# For each kind of engine: the roles it can have, and its kind-specific keys. The classes are in engines/kinds.
_KINDS: dict[Kind, tuple[set[Role], set[str]]] = {
    "embedded": (
        {"listen", "respond", "speak", *HELPER_ROLES},
        {"device", "int8", "voices", "fallback", "voice_packs", "memory_gb", "base", "trust_remote_code", "languages"},
    ),
    "vllm": ({"listen", "respond"}, {"args", "memory_gb", "base", "trust_remote_code"}),
    "vllm-omni": ({"speak"}, {"args", "memory_gb"}),
    "llama.cpp": ({"respond"}, {"args", "fallback", "memory_gb"}),
    "remote": ({"listen", "respond", "speak"}, {"urls", "api_key_env", "voices"}),
}


class EngineSpec(Strict):
    """One [engines.NAME] table. docs/configuration.md describes each key."""

    role: Role
    kind: Kind
    model: str = Field(min_length=1)
    revision: str | None = Field(None, min_length=1)
    base: str | None = Field(None, min_length=1)
    trust_remote_code: bool = False
    title: str | None = Field(None, min_length=1, max_length=80)
    licence: str | None = Field(None, min_length=1, max_length=80)
    card: str | None = Field(None, pattern=r"^https?://\S+$")
    family: str | None = None
    variant: Variant | None = None
    context: PositiveInt | None = None
    max_requests: PositiveInt | None = None
    start_last: bool = False
    urls: tuple[str, ...] = ()
    api_key_env: str | None = None
    args: tuple[str, ...] = ()
    memory_gb: PositiveFloat | None = None
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    int8: bool = True
    voices: tuple[str, ...] = ()
    fallback: str | None = None
    voice_packs: str | None = None
    languages: tuple[str, ...] = ()
    only_pictures: bool = False

    @property
    def shown_model(self) -> str:
        """The model's name for visitors, who must not learn where it is stored."""
        path = Path(self.model).expanduser()
        return path.absolute().name if path.exists() else self.model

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
        if self.languages and self.role != "listen":
            raise ValueError('"languages" is for the role "listen"; remove it')
        if self.kind == "remote" and not self.urls:
            raise ValueError('a remote engine needs urls = ["http://HOST:PORT/v1"]')
        if any(not url.startswith(("http://", "https://")) for url in self.urls):
            raise ValueError("each of urls must start with http:// or https://")
        return self


def can_name_an_engine(name: str) -> bool:
    return name != "default" and name.replace("-", "").replace("_", "").replace(".", "").isalnum()


class _EngineTable(EngineSpec):
    role: Literal["listen", "respond", "speak"]


class _ProfileFile(Strict):
    engines: dict[str, _EngineTable] = Field(min_length=1)

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        for name in self.engines:
            if not can_name_an_engine(name):
                raise ValueError(f'"{name}" cannot name an engine; use letters, digits, ".", "-" and "_"')
        return self


@dataclass(frozen=True)
class Profile:
    name: str
    engines: dict[str, EngineSpec]
    why: str = ""  # why --profile auto chose it
    notes: tuple[str, ...] = ()  # what was chosen for the owner's own models, and why


def built_in_profiles() -> dict[str, Path]:
    return {path.stem: path for path in sorted((ASSETS / "profiles").glob("*.toml"))}


def load_profile(name_or_file: str) -> Profile:
    built_in = built_in_profiles()
    path = built_in.get(name_or_file, Path(name_or_file).expanduser())
    if not path.is_file():
        raise SetupError(f'There is no profile "{name_or_file}". Use auto, {", ".join(built_in)} or a TOML file.')
    return Profile(path.stem, dict(read_toml(path, _ProfileFile).engines))

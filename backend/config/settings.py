"""Settings, read once at start-up from flags and OMNIBOOTH_* variables."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

Consent = Literal["attested", "spoken"]
# A flag that can be repeated. Its variable has commas between the values.
Listed = Annotated[
    tuple[str, ...],
    NoDecode,
    BeforeValidator(lambda given: [each.strip() for each in given.split(",")] if isinstance(given, str) else given),
]


def on_a_space() -> bool:
    return "SPACE_ID" in os.environ


def checked_site(site: str) -> str:
    """Returns a site as a Content-Security-Policy has it."""
    if not re.fullmatch(r"(https?://)?(\*\.)?[A-Za-z0-9.-]+(:[0-9]+)?/?", site):
        raise ValueError(f'"{site}" is not a site; write it as https://example.com')
    return site.removesuffix("/")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="OMNIBOOTH_", env_ignore_empty=True, frozen=True)

    host: str = Field(default_factory=lambda: "0.0.0.0" if on_a_space() else "127.0.0.1")
    port: int = Field(7860, ge=1, le=65535)
    profile: str = "auto"
    listen: Listed = ()
    respond: Listed = ()
    speak: Listed = ()
    base_model: Listed = ()
    trust_remote_code: bool = False
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("omnibooth"))
    api_key: SecretStr | None = None
    auth: SecretStr | None = None
    operator_key: SecretStr | None = None
    share: bool = False
    public: bool = Field(False, validate_default=True)  # exposed to the internet, or run as if it were
    trusted_network: bool = False
    frame_ancestors: str = ""
    reload: bool = False
    consent: Consent | None = None
    showcase: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    hosts: str = ""
    vllm_env: Path | None = None

    max_upload_mb: PositiveInt = 50
    max_clip_seconds: PositiveInt = 600
    max_megapixels: PositiveInt = 120
    max_pictures: PositiveInt = 4
    max_text_characters: PositiveInt = 20_000
    max_voices: PositiveInt = 20
    max_stored_voices: PositiveInt = 2000
    max_turns: PositiveInt = 64
    max_waiting: NonNegativeInt = 128
    max_microphones: PositiveInt = 64
    restart_wait_seconds: PositiveFloat = 90
    stall_seconds: PositiveFloat = 60
    line_idle_seconds: PositiveFloat = 300
    console_idle_seconds: PositiveFloat = 900
    public_turns_a_minute: PositiveInt = 30
    public_voice_hours: PositiveFloat = 24

    @field_validator("auth")
    @classmethod
    def _has_user_and_password(cls, auth: SecretStr | None) -> SecretStr | None:
        if auth is not None and not all(auth.get_secret_value().partition(":")):
            raise ValueError("write it as USER:PASSWORD")
        return auth

    @field_validator("api_key", "operator_key")
    @classmethod
    def _is_not_blank(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and not key.get_secret_value().strip():
            raise ValueError("it is empty, which would lock nothing; give a key or leave the flag out")
        return key

    @field_validator("operator_key")
    @classmethod
    def _is_not_the_visitors(cls, key: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        theirs = [secret.get_secret_value() for name in ("api_key", "auth") if (secret := info.data.get(name))]
        if key and any(key.get_secret_value() in (each, each.partition(":")[2]) for each in theirs):
            raise ValueError("visitors are given this key too, and could open the console; choose another")
        return key

    @field_validator("public")
    @classmethod
    def _or_on_the_internet(cls, public: bool, info: ValidationInfo) -> bool:
        return public or info.data.get("share", False) or on_a_space()

    @field_validator("frame_ancestors")
    @classmethod
    def _are_sites(cls, sites: str) -> str:
        return " ".join(map(checked_site, sites.replace(",", " ").split()))

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @property
    def locked(self) -> bool:
        return bool(self.auth or self.api_key)

    @property
    def on_loopback(self) -> bool:
        return self.host in ("localhost", "::1") or self.host.startswith("127.")

    @property
    def has_strangers(self) -> bool:
        """Whether people whom the owner does not know can reach the app. They get spoken consent and the guardrails."""
        return self.public or not (self.on_loopback or self.locked or self.trusted_network)

    @property
    def consent_mode(self) -> Consent:
        return self.consent or ("spoken" if self.has_strangers else "attested")

    @property
    def open_microphones(self) -> int:
        """The most Realtime sessions, and the most hands-free pages."""
        return min(self.max_microphones, self.max_turns + self.max_waiting)

    @property
    def max_upload_bytes(self) -> int:
        return self.max_upload_mb * 2**20

    @property
    def fits_dir(self) -> Path:
        """The folder where the embedded worker caches what it computes from a voice reference."""
        return self.data_dir / "fits"

"""Settings, from SAYSO_* variables. Those of the store and its policy are read by `sayso.accounts`."""

import base64
from typing import Annotated, Any

from loky import cpu_count
from pydantic import AfterValidator, Field, HttpUrl, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from sayso.accounts import Policy
from sayso.errors import SaysoError
from sayso.service.origins import checked

PREFIX = "SAYSO_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    model: str | None = None
    store: str | None = Field(None, repr=False)
    far: float | None = Field(None, gt=0, lt=1)
    max_far: float | None = Field(None, gt=0, lt=0.5)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    origins: Annotated[str, AfterValidator(checked)] = ""
    workers: int = Field(1, ge=1, le=256)
    threads: int | None = Field(None, ge=1)
    preload_search: bool = False

    max_upload_bytes: int = Field(25_000_000, ge=1)
    max_uploads: int = Field(32, ge=1)
    max_requests: int = Field(256, ge=1)
    upload_seconds: float = Field(60, gt=0)
    shutdown_seconds: int = Field(30, ge=0)

    max_calls: int = Field(256, ge=1)
    max_call_seconds: float = Field(3600, gt=0)
    max_frame_bytes: int = Field(65_536, ge=1024)
    call_idle_seconds: float = Field(30, gt=0)

    audiosocket_host: str = "127.0.0.1"
    audiosocket_port: int | None = Field(None, ge=0, le=65535)

    twilio_auth_token: str | None = Field(None, repr=False)
    twilio_url: str | None = Field(None, pattern="^wss://[^?#]+$", validate_default=True)

    webhook_url: HttpUrl | None = Field(None, repr=False)
    webhook_secret: str = Field("", repr=False, validate_default=True)

    @field_validator("twilio_url")
    @classmethod
    def _with_its_token(cls, url: str | None, given: ValidationInfo) -> str | None:
        if bool(url) != bool(given.data.get("twilio_auth_token")):
            raise ValueError("set both it and SAYSO_TWILIO_AUTH_TOKEN, or neither")
        return url

    @field_validator("webhook_url")
    @classmethod
    def _without_password(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and (url.username or url.password):
            raise ValueError("the address cannot hold a user or a password: check the signature instead")
        return url

    @field_validator("webhook_secret")
    @classmethod
    def _fit_to_sign(cls, secret: str, given: ValidationInfo) -> str:
        if given.data.get("webhook_url"):
            keys_of(secret)
        return secret

    @property
    def scoring_threads(self) -> int:
        """A worker's share of the cores, and one more to use the time that another spends waiting for the store."""
        return self.threads or max(1, cpu_count() // self.workers) + 1


def keys_of(secrets: str) -> list[bytes]:
    """Decode one signing secret, or during a rotation several with spaces between."""
    try:
        keys = [base64.b64decode(each.removeprefix("whsec_"), validate=True) for each in secrets.split()]
    except ValueError:
        keys = []
    if not keys or not all(24 <= len(key) <= 64 for key in keys):
        raise ValueError("webhooks need a secret of 24 to 64 bytes, such as whsec_$(openssl rand -base64 32)")
    return keys


def address(host: str, port: int) -> str:
    """Return a host and port as a URL writes them, with brackets around an IPv6 address."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def read(**given: Any) -> Settings:
    """Return the settings from the environment, overridden by whichever of `given` are not None."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        raise SaysoError(f"the setting {name} ({PREFIX}{name.upper()}) is wrong: {problem['msg']}") from error


def policy() -> Policy:
    return Policy(max_audio_seconds=300).with_environment()

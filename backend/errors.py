"""Every failure that reaches a person. Each message names the cause and the next step."""

import logging


class BoothError(Exception):
    status = 500
    code = "internal_error"

    def __init__(self, message: str, *, param: str | None = None, code: str | None = None, advice: str = "") -> None:
        """`message` is for whoever asked. `advice` is for the booth's owner, and goes to the log."""
        super().__init__(message)
        self.message = message
        self.advice = advice
        self.param = param
        self.code = code or self.code

    def as_openai(self) -> dict[str, dict[str, str | None]]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}}


class BadInput(BoothError):
    status = 400
    code = "bad_input"


class Incompatible(BadInput):
    """The request is sound, but no loaded engine can do it."""

    code = "incompatible"


class ContextOverflow(BadInput):
    code = "context_length_exceeded"


class Unauthorized(BoothError):
    status = 401
    code = "unauthorized"


class Forbidden(BoothError):
    status = 403
    code = "consent_required"


class NotFound(BoothError):
    status = 404
    code = "not_found"


class TooLarge(BoothError):
    status = 413
    code = "too_large"


class Full(BoothError):
    status = 429
    code = "full"
    retry_after = 5


class EngineFailed(BoothError):
    """The engine is alive, but could not finish this job."""

    status = 502
    code = "engine_failed"


class EngineDown(BoothError):
    status = 503
    code = "engine_down"


class Paused(BoothError):
    status = 503
    code = "paused"


class SetupError(Exception):
    """Something that the owner must fix: a profile, a download, the hardware."""


def as_booth_error(error: Exception) -> BoothError:
    """What to tell a visitor. A fault of ours is logged whole, and they get a sentence."""
    if isinstance(error, BoothError):
        return error
    logging.getLogger(__name__).error("A request failed", exc_info=error)
    return BoothError("Something went wrong on our side. Try again.")


def first_line(error: object, most_characters: int) -> str:
    """As much of another program's error as fits inside a sentence of ours."""
    return str(error).strip().partition("\n")[0][:most_characters]

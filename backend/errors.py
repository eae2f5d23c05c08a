"""The errors that people see. Each message names the cause and the next step."""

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
    """The request is valid, but no loaded engine can serve it."""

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
    """Convert any error to one that a visitor may see. An unexpected one is logged, and gets a generic message."""
    if isinstance(error, BoothError):
        return error
    logging.getLogger(__name__).error("A request failed", exc_info=error)
    return BoothError("Something went wrong on our side. Try again.")


def first_line(error: object, most_characters: int) -> str:
    """Return the first line of an error, truncated, to quote in one of our messages."""
    return str(error).strip().partition("\n")[0][:most_characters]

"""GET /health, /health/live, /metrics and /v1/models."""

from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST

from backend.booth import Booth
from backend.config.profile import HELPER_ROLES
from backend.config.settings import Settings
from backend.engines.readings import EngineState

_CAPABILITIES = (
    *("family", "model", "languages", "context_tokens", "max_pictures", "max_clips"),
    *("longest_clip_seconds", "task", "presets", "takes_instructions"),
)


def status_routes(booth: Booth) -> APIRouter:
    router = APIRouter()

    @router.api_route("/health", methods=["GET", "HEAD"])
    async def health(request: Request) -> Response:
        engines = {engine.name: _health(engine, request, booth.settings) for engine in booth.engines()}
        ready = all(engine["state"] == "ready" for engine in engines.values())
        return JSONResponse({"status": "ready" if ready else "not_ready", "engines": engines}, 200 if ready else 503)

    @router.api_route("/health/live", methods=["GET", "HEAD"])
    async def live() -> dict[str, str]:
        return {"status": "live"}

    @router.get("/metrics")
    async def metrics() -> Response:
        return Response(await booth.metrics.exposition(), media_type=CONTENT_TYPE_LATEST)

    @router.get("/v1/models")
    async def models() -> dict[str, object]:
        described = [_describe(engine) for engine in booth.engines() if engine.role not in HELPER_ROLES]
        described.sort(key=lambda model: model["role"] != "respond")  # a client may chat with the first
        if booth.turns.models.is_showcase("showcase") and (
            first := next((d for d in described if d["role"] == "respond"), None)
        ):
            described.append(first | {"id": "showcase"})
        return {"object": "list", "data": described}

    return router


def _health(engine: EngineState, request: Request, settings: Settings) -> dict[str, object]:
    status = engine.status
    if settings.locked:  # anyone may ask this, and a detail can name a path
        return {"role": engine.role, "state": status.state}
    # A proxy on this machine connects from here too, but passes on the name that its visitor used.
    is_from_here = request.client and {request.client.host, request.url.hostname} <= {"127.0.0.1", "::1", "localhost"}
    detail = status.for_the_owner if is_from_here and not (settings.public or settings.hosts) else status.detail
    return {"role": engine.role, "state": status.state, "detail": detail, "progress": status.progress}


def _describe(engine: EngineState) -> dict[str, object]:
    capabilities = engine.capabilities
    return {
        "id": engine.name,
        "object": "model",
        "created": 0,
        "owned_by": "omnibooth",
        "role": engine.role,
        "state": engine.status.state,
        "capabilities": {name: getattr(capabilities, name) for name in _CAPABILITIES} | {"note": engine.note}
        if capabilities
        else None,
    }

"""GET /health, /metrics and /v1/models."""

from dataclasses import asdict

from fastapi import APIRouter
from fastapi.responses import JSONResponse, Response
from prometheus_client import CONTENT_TYPE_LATEST

from backend.booth import Booth
from backend.engines.engine import Engine

_CAPABILITIES = (
    *("family", "model", "note", "languages", "context_tokens", "max_pictures", "max_clips"),
    *("longest_clip_seconds", "task", "presets", "takes_instructions"),
)


def status_routes(booth: Booth) -> APIRouter:
    router = APIRouter()

    @router.get("/health")
    async def health() -> Response:
        engines = {name: {"role": e.spec.role, **asdict(e.status)} for name, e in booth.fleet.engines.items()}
        if booth.settings.locked:  # anyone may ask this, and a detail can name a path
            engines = {name: {"role": each["role"], "state": each["state"]} for name, each in engines.items()}
        ready = all(engine["state"] == "ready" for engine in engines.values())
        return JSONResponse({"status": "ready" if ready else "not_ready", "engines": engines}, 200 if ready else 503)

    @router.get("/metrics")
    async def metrics() -> Response:
        return Response(await booth.metrics.exposition(), media_type=CONTENT_TYPE_LATEST)

    @router.get("/v1/models")
    async def models() -> dict[str, object]:
        return {"object": "list", "data": [_describe(engine) for engine in booth.fleet.engines.values()]}

    return router


def _describe(engine: Engine) -> dict[str, object]:
    can = engine.capabilities
    return {
        "id": engine.name,
        "object": "model",
        "created": 0,
        "owned_by": "omnibooth",
        "role": engine.spec.role,
        "state": engine.status.state,
        "capabilities": {name: getattr(can, name) for name in _CAPABILITIES} if can else None,
    }

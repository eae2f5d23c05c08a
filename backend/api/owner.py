"""The owner's routes under /console, which backend/api/access.py keeps behind --operator-key."""

import asyncio

from fastapi import APIRouter, Request
from fastapi.responses import Response

from backend.api.console_login import CONSOLE
from backend.booth import Booth
from backend.console.question_log import as_csv
from backend.errors import BadInput, SetupError
from backend.showcase.editor import Document
from backend.showcase.export import as_zip


def owner_routes(booth: Booth) -> APIRouter:
    router, editor = APIRouter(prefix=CONSOLE), booth.editor

    @router.get("/documents")
    async def list_documents() -> dict[str, object]:
        way = booth.reader.way(booth.loader.loaded)
        documents = [_described(each) for each in editor.documents()]
        return {"documents": documents, "answers": "compose" if way.engine else "quote", "why": way.why}

    @router.put("/documents/{name:path}")
    async def put_document(request: Request, name: str) -> dict[str, object]:
        return _described(await editor.put_document(name, await request.body()))

    @router.delete("/documents/{name:path}")
    async def remove_document(name: str) -> dict[str, object]:
        await editor.remove_document(name)
        return {"name": name, "deleted": True}

    # These do not go through gr.File, whose cache the visitors' page shares.
    @router.get("/log.csv")
    async def export_log() -> Response:
        return _download(await booth.log.as_csv(), "omnibooth-log.csv", "text/csv")

    @router.get("/votes.csv")
    async def export_votes() -> Response:
        rows = await asyncio.to_thread(booth.votes.rows)
        return _download(as_csv(booth.votes.COLUMNS, rows), "omnibooth-votes.csv", "text/csv")

    @router.get("/showcase.zip")
    async def export_showcase() -> Response:
        try:
            return _download(await asyncio.to_thread(as_zip, booth.showcase), "showcase.zip", "application/zip")
        except (OSError, SetupError) as error:
            raise BadInput(f"A file of the showcase cannot be read ({error}). Put it back, or reload.") from error

    return router


def _described(document: Document) -> dict[str, object]:
    return {**vars(document), "passages": len(document.passages)}


def _download(data: bytes, name: str, kind: str) -> Response:
    return Response(data, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'})

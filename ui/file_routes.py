"""Takes the place of Gradio's routes for uploading and fetching files."""

import re
from pathlib import Path

import gradio as gr
from fastapi import APIRouter, Request
from fastapi.responses import FileResponse
from starlette.datastructures import UploadFile

from backend.errors import NotFound
from ui.files import Files, refusal_of
from ui.gradio_private import check_files_first, is_an_output

_MOST_FILES_AN_UPLOAD = 8


def file_routes(files: Files, blocks: gr.Blocks) -> APIRouter:
    """Returns the routes, and makes `blocks` refuse any event that names another visitor's file."""
    router = APIRouter(prefix="/gradio_api")

    def may_fetch(file: Path, visitor: str) -> bool:
        allowed = files.may_fetch(file, visitor)
        return is_an_output(blocks, file) if allowed is None else allowed

    def check_inputs(paths: list[str], request: gr.Request) -> None:
        visitor = request.headers.get("x-visitor", "")
        for path in paths:
            if not (files.is_upload_of(Path(path), visitor) or may_fetch(Path(path), visitor)):
                for other in paths:
                    files.discard(other, visitor)
                raise gr.Error(refusal_of(path).message, title="", print_exception=False)

    check_files_first(blocks, check_inputs)

    @router.post("/upload")
    async def upload(request: Request) -> list[str]:
        async with request.form(max_files=_MOST_FILES_AN_UPLOAD, max_fields=_MOST_FILES_AN_UPLOAD) as form:
            uploads = [each for each in form.getlist("files") if isinstance(each, UploadFile)]
            owner = request.headers.get("x-visitor", "")
            return [str(await files.add(owner, _safe_name(each), await each.read(), True)) for each in uploads]

    @router.api_route("/file={path:path}", methods=["GET", "HEAD"])
    async def fetch(request: Request, path: str) -> FileResponse:
        # An <img> sends no header, so the page repeats its token in a cookie for this one route.
        visitor, file = request.headers.get("x-visitor") or request.cookies.get("omnibooth", ""), Path(path)
        if not (may_fetch(file, visitor) and file.is_file()):  # noqa: ASYNC240
            raise NotFound("There is no such file of yours. It is kept for ten minutes.")
        return FileResponse(file, headers={"Content-Security-Policy": "sandbox", "Cache-Control": "no-store"})

    return router


def _safe_name(upload: UploadFile) -> str:
    """A safe file name with the same extension, which stock components rely on."""
    return "upload" + re.sub(r"[^.\w]", "", Path(upload.filename or "").suffix, flags=re.ASCII)[:12]

"""Stand-ins for the Hub, which serves neither GGUF nor gated models where the tests run."""

import hashlib
from contextlib import contextmanager

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse

from harness.servers import free_port
from tests.fakes import serving


@contextmanager
def _pointed_at(hub, home):
    with serving(hub, port := free_port()):
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(home), "HF_TOKEN": ""}


def gated_hub(home, opened_by=None):
    """Variables that point the Hub's client at a server where every model is gated."""
    hub = FastAPI()

    @hub.api_route("/{anything:path}", methods=["GET", "HEAD"])
    def refuse(request: Request):
        if request.headers.get("authorization") == f"Bearer {opened_by}":
            return JSONResponse({}, headers={"ETag": '"1"', "X-Repo-Commit": "b" * 40})
        return JSONResponse({}, 401, {"X-Error-Code": "GatedRepo"})

    return _pointed_at(hub, home)


def hub_that_wants_payment(home):
    hub = FastAPI()
    hub.post("/api/repos/create")(lambda: JSONResponse({"error": "This requires a PRO subscription."}, 402))
    return _pointed_at(hub, home)


@contextmanager
def hub_with(home, repository, files):
    """Variables for a Hub with one repository, and a list that grows with each "REVISION/FILE" downloaded."""
    hub, downloads = FastAPI(), []
    listing = [{"type": "file", "path": name, "size": file.stat().st_size, "oid": "0"} for name, file in files.items()]
    hub.get(f"/api/models/{repository}/tree/{{revision}}")(lambda revision: listing)
    siblings = [{"rfilename": name} for name in files]
    hub.get(f"/api/models/{repository}/revision/{{revision}}")(
        lambda revision: {"id": repository, "sha": revision, "siblings": siblings}
    )

    @hub.api_route(f"/{repository}/resolve/{{revision}}/{{name:path}}", methods=["GET", "HEAD"])
    def resolve(request: Request, revision: str, name: str):
        if request.method == "GET":
            downloads.append(f"{revision}/{name}")
        headers = {"ETag": f'"{hashlib.sha1(name.encode()).hexdigest()}"', "X-Repo-Commit": revision}
        return FileResponse(files[name], headers=headers)

    with _pointed_at(hub, home) as variables:
        yield variables, downloads

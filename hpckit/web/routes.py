"""The routes that both studies have: those of people who enter, and those of the owner."""

import asyncio
import secrets
import tempfile
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from hpckit.errors import HpckitError
from hpckit.web.guard import Guard
from hpckit.web.options import MAX_TEXT, ServerOptions
from hpckit.web.overview import Overview
from hpckit.web.paging import Listing, View
from hpckit.web.study import RefusalError, Study

_STATIC = Path(__file__).with_name("static")


class _Worker(BaseModel):
    worker: str = Field(max_length=MAX_TEXT)


class _Joining(_Worker):
    token: str = Field(pattern="^[0-9a-f]{32}$")
    query: dict[str, str] = Field(default_factory=dict)


class _Responses(BaseModel):
    answers: dict[str, Annotated[str, Field(max_length=MAX_TEXT)]]


def token_of(request: Request) -> str:
    """No cookie, since those go to every port of a host and with other sites' requests."""
    return request.headers.get("authorization", "").removeprefix("Bearer ")


def _require(request: Request, secret: str, message: str) -> None:
    if not secrets.compare_digest(token_of(request).encode(), secret.encode()):
        raise RefusalError(403, message)


async def _refused(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        error = RefusalError(422, f"Bad {problem['loc'][-1]!a:.60}. {problem['msg']}.")
    return JSONResponse({"error": str(error)}, getattr(error, "status", 400))


def application(
    study: Study, page: str, overview: Overview, owner_secret: str, options: ServerOptions
) -> FastAPI:
    """Handlers that touch the study are coroutines, so that they take turns on one thread."""
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, options=options, framed_by=study.framed_by)
    for kind in HpckitError, RequestValidationError:
        app.add_exception_handler(kind, _refused)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.get("/")(lambda: FileResponse(_STATIC / page))
    app.get("/owner")(lambda: FileResponse(_STATIC / "owner.html"))

    async def invited(request: Request) -> None:
        _require(request, study.key, "This link is not complete. Ask for the study's link.")

    @app.get("/api/about", dependencies=[Depends(invited)])
    async def about() -> Any:
        return study.about()

    @app.post("/api/join", dependencies=[Depends(invited)])
    async def join(joining: _Joining) -> Any:
        async with study.transaction():
            return study.state(study.join(joining.worker, joining.token, joining.query))

    @app.get("/api/state")
    async def state(request: Request) -> Any:
        async with study.transaction():
            return study.state(study.person(token_of(request)))

    @app.post("/api/responses")
    async def respond(request: Request, responses: _Responses) -> Any:
        async with study.transaction():
            return study.state(study.respond(study.person(token_of(request)), responses.answers))

    app.include_router(_owner_routes(study, overview, owner_secret, options.url))
    return app


def _owner_routes(study: Study, overview: Overview, secret: str, url: str | None) -> APIRouter:
    async def is_owner(request: Request) -> None:
        _require(request, secret, "Open the owner's link that the server printed when it started.")

    router, turn = APIRouter(prefix="/api/owner", dependencies=[Depends(is_owner)]), asyncio.Lock()

    latest: dict[str, Listing] = {}

    @router.get("/overview")
    async def refresh() -> Response:
        async with turn:
            async with study.transaction():
                describe = overview.snapshot()
            facts, listings = await asyncio.to_thread(describe)
            latest.update({listing.name: listing for listing in listings})
        tables = [{"name": t.name, "title": t.title, "caption": t.caption} for t in listings]
        links = {"url": url, "key": study.key, "files": list(overview.files)}
        return JSONResponse({**study.about(), **links, "facts": facts, "tables": tables})

    @router.get("/tables/{name}")
    async def table(name: str, view: Annotated[View, Query()]) -> Response:
        """As of the last overview, so that turning a page fits no model."""
        if not latest:
            await refresh()
        if name not in latest:
            raise RefusalError(404, "There is no such table.")
        return JSONResponse(await asyncio.to_thread(latest[name].page, view))

    @router.get("/files/{name}")
    def download(name: str) -> Response:
        if name not in overview.files:
            raise RefusalError(404, "There is no such file.")
        with tempfile.TemporaryDirectory() as folder:
            overview.files[name](path := Path(folder, name))
            return Response(path.read_bytes(), media_type="application/octet-stream")

    @router.post("/token")
    async def new_token(who: _Worker) -> Any:
        async with study.transaction():
            return {"token": study.new_token(who.worker)}

    return router

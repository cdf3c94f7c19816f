"""The routes of the labelling page."""

import asyncio
import hmac
import secrets
from typing import Any, Literal

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import BaseModel, Field

from hpckit.web.labelling import LabellingStudy
from hpckit.web.routes import token_of
from hpckit.web.study import RefusalError
from hpckit.web.videos import Videos


class _Answer(BaseModel):
    number: int = Field(ge=0)
    positions: list[int] | None = Field(default=None, max_length=2)
    """The pair that was on the screen, since a number can come again with another."""
    winner: Literal["left", "tie", "right"]
    seconds: float = Field(ge=0, le=1e7)


class _Retraction(BaseModel):
    number: int


class _Unplayed(BaseModel):
    positions: list[int] = Field(max_length=2)


def add_labelling(app: FastAPI, study: LabellingStudy) -> None:
    @app.post("/api/answer")
    async def answer(request: Request, given: _Answer) -> Response:
        async with study.transaction():
            return JSONResponse(study.answer(study.person(token_of(request)), **dict(given)))

    @app.post("/api/take-back")
    async def take_back(request: Request, retraction: _Retraction) -> Any:
        async with study.transaction():
            return study.take_back(study.person(token_of(request)), retraction.number)

    @app.post("/api/unplayed")
    async def pass_over(request: Request, unplayed: _Unplayed) -> Any:
        async with study.transaction():
            return study.pass_over(study.person(token_of(request)), unplayed.positions)

    @app.get("/api/features")
    async def features(request: Request) -> Any:
        return study.exhibits.features if study.has_aids(study.person(token_of(request))) else {}

    _add_media(app, study)


def _add_media(app: FastAPI, study: LabellingStudy) -> None:
    """A video is sent whole. One that shares its file is streamed, by the ranges that it needs.

    A video element sends no token, so the address of a stream holds a ticket for that clip.
    """
    source, key = study.exhibits.media, secrets.token_bytes(16)

    def ticket_for(position: int) -> str:
        return hmac.new(key, str(position).encode(), "sha256").hexdigest()

    async def video_file(videos: Videos, position: int) -> Response:
        if not await asyncio.to_thread(videos.is_intact, path := videos.clips[position].path):
            raise RefusalError(410, "That video is cut short, or has been changed or removed.")
        return FileResponse(path)

    @app.get("/api/media/{position}")
    async def media(request: Request, position: int) -> Response:
        study.person(token_of(request))
        if not 0 <= position < len(study.pool.ids):
            raise RefusalError(404, "The pool has no such trajectory.")
        if not isinstance(source, Videos):
            return await asyncio.to_thread(lambda: JSONResponse(source.steps(position)))
        if span := source.clips[position].span:
            address = f"/api/stream/{position}?ticket={ticket_for(position)}"
            return JSONResponse({"address": address, "start": span[0], "stop": span[1]})
        return await video_file(source, position)

    @app.get("/api/stream/{position}")
    async def stream(position: int, ticket: str = "") -> Response:
        is_valid = secrets.compare_digest(ticket.encode(), ticket_for(position).encode())
        if not is_valid or not isinstance(source, Videos):
            raise RefusalError(403, "This address has run out. Reload the page.")
        return await video_file(source, position)

"""The routes of the labelling page."""

import asyncio
from typing import Any, Literal

from fastapi import FastAPI, Request
from fastapi.responses import FileResponse, JSONResponse, Response
from pydantic import BaseModel, Field

from hpckit.web.labelling import LabellingStudy
from hpckit.web.routes import token_of
from hpckit.web.study import RefusalError


class _Answer(BaseModel):
    number: int = Field(ge=0)
    winner: Literal["left", "tie", "right"]
    seconds: float = Field(ge=0, le=1e7)


class _Side(BaseModel):
    position: int


def add_labelling(app: FastAPI, study: LabellingStudy) -> None:
    exhibits = study.exhibits

    @app.post("/api/answer")
    async def answer(request: Request, own: _Answer) -> Response:
        async with study.transaction():
            person = study.person(token_of(request))
            return JSONResponse(study.answer(person, own.number, own.winner, own.seconds))

    @app.post("/api/unplayed")
    async def unplayed(request: Request, own: _Side) -> Any:
        shown = study.person(token_of(request)).progress.get("prompt") or ()
        study.unplayed |= {own.position} & {exhibits.position_of[name] for name in shown[1:3]}
        return {}

    @app.get("/api/features")
    async def features(request: Request) -> Any:
        return exhibits.features if study.has_aids(study.person(token_of(request))) else {}

    @app.get("/api/media/{position}")
    async def media(request: Request, position: int) -> Response:
        study.person(token_of(request))
        if not 0 <= position < len(exhibits.position_of):
            raise RefusalError(404, "The pool has no such trajectory.")
        if animations := exhibits.animations:
            return await asyncio.to_thread(lambda: JSONResponse(animations.steps(position)))
        if not exhibits.videos[position].is_file():
            study.unplayed.add(position)
            raise RefusalError(404, "A video is missing. Please tell the study's owner.")
        return FileResponse(exhibits.videos[position])

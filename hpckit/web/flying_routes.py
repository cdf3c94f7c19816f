"""The routes of the flying page, and the loop that steps a flight in real time."""

import asyncio
import contextlib
import time
from typing import Annotated, Any

from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field, TypeAdapter

from hpckit.web.flying import FlyingStudy, Sortie
from hpckit.web.routes import token_of

_GREETING_SECONDS, _KEEP_SECONDS, _LONGEST_STALL = 10, 1.0, 0.25
_MOST_MESSAGES_A_SECOND = 1000
_Axis = Annotated[float, Field(ge=-1, le=1)]


class _Greeting(BaseModel):
    token: str
    leg: int


class _Rating(BaseModel):
    trial: int
    confidence: int = Field(ge=0, le=100)


class _Controls:
    """Thrust and roll as their means over a step, so that the shortest tap counts."""

    _MESSAGE = TypeAdapter(tuple[_Axis, _Axis])

    def __init__(self) -> None:
        self._held, self._sums, self._count = (0.0, 0.0), [0.0, 0.0], 0
        self._start = self._changed = time.monotonic()

    def _add_up(self) -> None:
        before, self._changed = self._changed, time.monotonic()
        for axis, value in enumerate(self._held):
            self._sums[axis] += value * (self._changed - before)

    async def listen(self, socket: WebSocket) -> None:
        """Until the page leaves, floods the server or sends nonsense."""
        with contextlib.suppress(ValueError, KeyError):
            async for text in socket.iter_text():
                self._add_up()
                self._held, self._count = self._MESSAGE.validate_json(text), self._count + 1
                if self._count > _MOST_MESSAGES_A_SECOND * (1 + self._changed - self._start):
                    return

    def take(self) -> list[float]:
        self._add_up()
        span = self._changed - self._start
        means = [round(total / span, 3) for total in self._sums] if span else list(self._held)
        self._sums, self._start = [0.0, 0.0], self._changed
        self._count = max(0, self._count - round(_MOST_MESSAGES_A_SECOND * span))
        return means


async def _fly(study: FlyingStudy, sortie: Sortie, socket: WebSocket) -> None:
    controls, step = _Controls(), study.task.world.step
    listening, due = asyncio.create_task(controls.listen(socket)), time.monotonic()
    try:
        while study.is_aloft(sortie):
            # After a stall the flight goes on at its own pace, and does not race to catch up.
            due = (due if time.monotonic() - due < _LONGEST_STALL else time.monotonic()) + step
            await asyncio.sleep(due - time.monotonic())
            if listening.done() or not study.is_aloft(sortie):
                return
            study.step(sortie, *controls.take())
            if not sortie.steps % max(1, round(_KEEP_SECONDS / step)):
                study.keep(sortie)
            await socket.send_json(study.frame(sortie))
    finally:
        listening.cancel()
        study.pause(sortie)


def add_flying(app: FastAPI, study: FlyingStudy) -> None:
    @app.post("/api/confidence")
    async def rate(request: Request, rating: _Rating) -> Any:
        async with study.transaction():
            return study.rate(study.person(token_of(request)), rating.trial, rating.confidence)

    @app.websocket("/api/flight")
    async def flight(socket: WebSocket) -> None:
        """However it ends, the page then asks for its state, which waits for the commit."""
        await socket.accept()
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):
            with contextlib.suppress(ValueError, KeyError, TimeoutError):
                text = await asyncio.wait_for(socket.receive_text(), _GREETING_SECONDS)
                greeting = _Greeting.model_validate_json(text)
                async with study.transaction():
                    sortie = study.take_off(study.person(greeting.token), greeting.leg)
                await _fly(study, sortie, socket)
            await socket.close()

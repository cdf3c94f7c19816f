"""The routes of the flying page, and the loop that steps a flight in real time."""

import asyncio
import contextlib
import math
import time
from typing import Annotated, Any

from fastapi import FastAPI, Request, WebSocket, WebSocketDisconnect
from pydantic import BaseModel, Field, TypeAdapter

from hpckit.web.flying import FlyingStudy, Sortie
from hpckit.web.routes import token_of

_GREETING_SECONDS, _KEEP_SECONDS, _LONGEST_STALL = 10, 1.0, 0.25
_MOST_MESSAGES_A_SECOND = 1000
_PATIENCE_SECONDS, _LONGEST_ROUND_TRIP = 0.5, 1.0
"""A flight pauses when a frame's reply is later than the first one's was, by this patience."""
_Axis = Annotated[float, Field(ge=-1, le=1)]
_REPLY = TypeAdapter(tuple[_Axis, _Axis, int])
"""The page's thrust and roll, and the last step that it has drawn."""


class _Greeting(BaseModel):
    token: str
    leg: int


class _Rating(BaseModel):
    trial: int
    confidence: int = Field(ge=0, le=100)


class _Controls:
    """Thrust and roll as their means over a step, so that the shortest tap counts."""

    def __init__(self) -> None:
        self._held, self._sums, self._count = (0.0, 0.0), [0.0, 0.0], 0
        self._start = self._changed = time.monotonic()

    def _add_up(self) -> None:
        before, self._changed = self._changed, time.monotonic()
        for axis, value in enumerate(self._held):
            self._sums[axis] += value * (self._changed - before)

    def hold(self, thrust: float, roll: float) -> None:
        self._add_up()
        self._held, self._count = (thrust, roll), self._count + 1

    @property
    def is_flooded(self) -> bool:
        return self._count > _MOST_MESSAGES_A_SECOND * (1 + self._changed - self._start)

    def take(self) -> list[float]:
        self._add_up()
        span = self._changed - self._start
        means = [round(total / span, 3) for total in self._sums] if span else list(self._held)
        self._sums, self._start = [0.0, 0.0], self._changed
        self._count = max(0, self._count - round(_MOST_MESSAGES_A_SECOND * span))
        return means


class _Link:
    """One connection to a page, which flies a sortie only while the page keeps up with it."""

    def __init__(self, study: FlyingStudy, sortie: Sortie, socket: WebSocket) -> None:
        self._study, self._sortie, self._socket = study, sortie, socket
        self._controls = _Controls()
        self._sent_at: list[float] = []
        """For the frames that the page has not yet drawn."""

    async def _receive(self) -> None:
        thrust, roll, drawn = _REPLY.validate_json(await self._socket.receive_text())
        self._controls.hold(thrust, roll)
        count = drawn - self._sortie.seen
        if self._controls.is_flooded or not 0 <= count <= len(self._sent_at):
            raise ValueError("The page floods the server, or drew a step that was not sent.")
        now = time.monotonic()
        times, self._sent_at = self._sent_at[:count], self._sent_at[count:]
        self._study.confirm(self._sortie, [now - sent for sent in times])

    async def _listen(self) -> None:
        """Until the page leaves or sends nonsense."""
        with contextlib.suppress(ValueError, KeyError, WebSocketDisconnect):
            while True:
                await self._receive()

    async def fly(self) -> None:
        """Nothing moves until the page has drawn the first frame and sent its controls."""
        start = time.monotonic()
        await self._socket.send_json(self._study.frame(self._sortie))
        await asyncio.wait_for(self._receive(), _GREETING_SECONDS)
        round_trip = min(time.monotonic() - start, _LONGEST_ROUND_TRIP)
        self._controls.take()
        listening = asyncio.create_task(self._listen())
        try:
            await self._keep_stepping(round_trip + _PATIENCE_SECONDS, listening)
        finally:
            listening.cancel()

    async def _keep_stepping(self, patience: float, listening: asyncio.Task) -> None:
        study, sortie, step = self._study, self._sortie, self._study.task.world.step
        # Lateness is counted in ticks, so that a stall of the server itself pauses nobody.
        ticks, due = sortie.seen, time.monotonic()
        while True:
            # After such a stall the flight goes on at its own pace, and does not race to catch up.
            due = (due if time.monotonic() - due < _LONGEST_STALL else time.monotonic()) + step
            await asyncio.sleep(due - time.monotonic())
            is_late = ticks - sortie.seen >= math.ceil(patience / step)
            if is_late or listening.done() or not study.is_aloft(sortie):
                return
            ticks += 1
            if not ticks % max(1, round(_KEEP_SECONDS / step)):
                study.keep(sortie)
            if not study.has_ended(sortie):
                study.step(sortie, *self._controls.take())
                self._sent_at.append(time.monotonic())
                await self._socket.send_json(study.frame(sortie))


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
                try:
                    await _Link(study, sortie, socket).fly()
                finally:
                    study.pause(sortie)
            await socket.close()

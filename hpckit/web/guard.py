"""What every request must pass, and the headers that every response gets."""

from collections.abc import Sequence

from starlette.datastructures import URL, Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hpckit.web.options import ServerOptions

MAX_BODY = 256_000


def _response_headers(framed_by: Sequence[str] = ()) -> dict[str, str]:
    """A site that may frame a page may also be sent its form, and learn which site sent it."""
    sites = " ".join(framed_by) or "'none'"
    return {
        "Content-Security-Policy": (
            "default-src 'self'; media-src 'self' blob:; img-src 'self'; base-uri 'none'; "
            f"form-action {sites}; frame-ancestors {sites}"
        ),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "strict-origin" if framed_by else "same-origin",
        "Cache-Control": "no-store",
    }


class Guard:
    def __init__(self, app: ASGIApp, options: ServerOptions, framed_by: Sequence[str]) -> None:
        """Only the participants' page can be framed, and never the owner's."""
        self._app, self._names, self._url = app, options.names, options.url
        self._page_headers, self._other_headers = _response_headers(framed_by), _response_headers()

    def _fault(self, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "")
        try:
            name = URL(f"//{host}").hostname
        except ValueError:
            name = None
        if name not in self._names:
            return 421, "This server does not go by that name. Its owner can set one with --url."
        origin = headers.get("origin")
        if origin is not None and origin not in (f"http://{host}", f"https://{host}", self._url):
            return 403, "Other sites may not call this one."
        if "transfer-encoding" in headers:
            return 411, "A request must state its length."
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return 413, f"A request may have {MAX_BODY:,} bytes."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = self._page_headers if scope["path"] == "/" else self._other_headers
                MutableHeaders(scope=message).update(added)
            await send(message)

        if scope["type"] == "lifespan" or not (fault := self._fault(Headers(scope=scope))):
            await self._app(scope, receive, send_with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await JSONResponse({"error": fault[1]}, fault[0])(scope, receive, send_with_headers)

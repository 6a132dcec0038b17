"""The one web server: on loopback only, and closed to other sites that are open in the same browser."""

import socket
import sys
from collections.abc import Sequence
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tomobench.app.terminal import show
from tomobench.core.errors import InputError, TomobenchError

_LOOPBACK = "127.0.0.1"
_STATIC = Path(__file__).with_name("static")
_MAX_BODY_BYTES = 10_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def local_app(page: str, routes: Sequence[Route]) -> Starlette:
    """An application with the static `page` at its root. An expected error reaches the page as plain text."""

    def explain(request: Request, error: Exception) -> Response:
        return PlainTextResponse(str(error), 400 if isinstance(error, InputError) else 503)

    return Starlette(
        routes=[
            Route("/", lambda request: FileResponse(_STATIC / page)),
            *routes,
            Mount("/static", StaticFiles(directory=_STATIC)),
        ],
        middleware=[
            # A site can point its own name at this computer, and would then count as the same origin.
            Middleware(TrustedHostMiddleware, allowed_hosts=[_LOOPBACK, "localhost"]),
            Middleware(BaseHTTPMiddleware, dispatch=_only_from_our_page),
        ],
        exception_handlers={TomobenchError: explain},
    )


def listening(app: Starlette, port: int) -> tuple[uvicorn.Server, socket.socket]:
    """A server that has yet to run, and its socket. Port 0 takes any free one."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from None
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")), listener


def serve(app: Starlette, port: int, *, as_json: bool) -> None:
    """Print the page's address, then serve until Ctrl-C."""
    server, listener = listening(app, port)
    with listener:
        url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/"
        show({"url": url}, f"Open {url} in a browser on this computer. Ctrl-C stops the server.", as_json=as_json)
        sys.stdout.flush()
        server.run([listener])


async def _only_from_our_page(request: Request, respond: RequestResponseEndpoint) -> Response:
    headers, own = request.headers, f"http://{request.headers['host']}"
    opens_the_page = request.url.path == "/" and headers.get("sec-fetch-mode") == "navigate"
    other_site = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not opens_the_page
    if other_site or headers.get("origin", own) != own:
        return PlainTextResponse("Requests from other sites are not accepted.", 403)
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > _MAX_BODY_BYTES:
        return PlainTextResponse(f"A request must state its length, of up to {_MAX_BODY_BYTES} bytes.", 413)
    response = await respond(request)
    response.headers.update(_HEADERS)
    return response

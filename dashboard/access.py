"""Who may see the dashboard. The guards stand before every page, socket, upload and download."""

import hashlib
import hmac
import time
from collections import deque
from pathlib import Path
from urllib.parse import parse_qs

from starlette.datastructures import MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from dashboard.markup import render

#: Says "ok" and nothing else, for container health checks.
_HEALTH_PATH = "/_stcore/health"
_SIGNED_IN_S = 30 * 24 * 3600
_WRONG_PASSWORDS_A_MINUTE = 10
_LONGEST_FORM_BYTES = 4096
#: The browser itself refuses to load from, or send to, any other host.
_CONTENT_POLICY = (
    "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "form-action 'self'; frame-ancestors 'self'"
)


def guards(host: str, password: str | None, folder: Path) -> list[Middleware]:
    if password is None:
        return [Middleware(_LocalOnly, host), Middleware(_NoOtherHosts)]
    # Derived, so that the cab's screen stays signed in over a restart but not a new password.
    key = hashlib.scrypt(password.encode(), salt=bytes(folder), n=2**14, r=8, p=1).hex()
    return [
        Middleware(_NoOtherHosts),
        # Cookies ignore ports, so two dashboards on one computer need two names.
        Middleware(SessionMiddleware, key[16:], f"borewise-{key[:8]}", _SIGNED_IN_S),
        Middleware(_SignIn, password),
    ]


async def _refuse(response: Response, scope: Scope, receive: Receive, send: Send) -> None:
    await (response if scope["type"] == "http" else WebSocketClose())(scope, receive, send)


class _LocalOnly:
    """A web page can point its own name at loopback, but cannot change the Host it sends."""

    def __init__(self, app: ASGIApp, host: str) -> None:
        self._app, self._names = app, {host, "localhost", "127.0.0.1", "::1"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._is_local(HTTPConnection(scope)):
            return await self._app(scope, receive, send)
        problem = "Under this name the dashboard needs BOREWISE_DASHBOARD_PASSWORD to be set."
        return await _refuse(PlainTextResponse(problem, 403), scope, receive, send)

    def _is_local(self, connection: HTTPConnection) -> bool:
        host = connection.headers.get("host", "")
        name = host if host.endswith("]") else host.rsplit(":", 1)[0]
        return name.strip("[]") in self._names


class _NoOtherHosts:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Content-Security-Policy"] = _CONTENT_POLICY
            await send(message)

        await self._app(scope, receive, send_with_policy)


class _SignIn:
    def __init__(self, app: ASGIApp, password: str) -> None:
        self._app, self._password = app, password.encode()
        self._wrong_at: deque[float] = deque(maxlen=_WRONG_PASSWORDS_A_MINUTE)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == _HEALTH_PATH
        if is_open or scope["session"].get("signed_in"):
            return await self._app(scope, receive, send)
        posted = scope.get("method") == "POST"
        response = await self._try(Request(scope, receive)) if posted else _form(401)
        return await _refuse(response, scope, receive, send)

    async def _try(self, request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _LONGEST_FORM_BYTES:
                return _form(413)
        now = time.monotonic()
        if sum(now - at < 60 for at in self._wrong_at) == _WRONG_PASSWORDS_A_MINUTE:
            return _form(429, "Too many tries. Wait a minute. 尝试次数过多，请一分钟后再试。")
        given = parse_qs(body.decode(errors="replace")).get("password", [""])[0]
        if not hmac.compare_digest(given.encode(), self._password):
            self._wrong_at.append(now)
            return _form(401, "Wrong password. 密码错误。")
        request.session["signed_in"] = True
        # A query alone is relative to the page that was asked for, so it cannot lead elsewhere.
        return RedirectResponse(f"?{request.url.query}", 303)


def _form(status: int, problem: str = "") -> Response:
    page = render("sign_in.html", problem=problem)
    return HTMLResponse(page, status, headers={"Cache-Control": "no-store"})

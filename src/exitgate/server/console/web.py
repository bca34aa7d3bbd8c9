"""What every request goes through: who is asking, whether they may, and what goes back."""

from __future__ import annotations

import hmac
import json
import logging
from collections.abc import Callable, Iterable
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode

from starlette import routing
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from exitgate.errors import ConfigError, EgressPolicyError
from exitgate.evidence import pages
from exitgate.server import keys
from exitgate.server.console import marks, sessions
from exitgate.server.console.calls import Call, Data, Done, not_found, segment
from exitgate.users import User

if TYPE_CHECKING:
    from exitgate.gate import Gate

MAX_BODY = 16_384
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
_STATIC = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}
_STATUS = {
    "bad_request": 400, keys.UNAUTHENTICATED: 401, "not_found": 404, "already_decided": 409,
    "wrong_decision": 409, "not_unknown": 409, "file_changed": 410, "too_large": 413,
    "internal_error": 500, "store_unavailable": 503,
}  # fmt: skip
_SIGN_IN = "/console/sign-in"
log = logging.getLogger("exitgate.console")

Work = Callable[[Request, Data], Response]


class Route(NamedTuple):
    method: str
    path: str
    needs: str
    handler: Callable[[Call], Data | Done | Response]
    template: str = ""  # without one, the console gives JSON too


class Console:
    """The ASGI app. `/api` takes only a key and `/console` only a session."""

    def __init__(
        self, gate: Gate, routes: Iterable[Route], navigation: Callable[[Gate, User], Data]
    ) -> None:
        self._gate, self._navigation = gate, navigation
        self._pages = pages.environment(__package__)
        self._pages.filters.update(segment=segment, marked=marks.marked)
        table: list[tuple[str, str, Work]] = [
            ("GET", "/console/static/{name}", self._static),
            ("GET", "/console", self._home),
            ("GET", _SIGN_IN, self._sign_in_page),
            ("POST", _SIGN_IN, self._sign_in),
            ("POST", "/console/sign-out", self._sign_out),
        ]
        for route in routes:
            table += [
                (route.method, prefix + route.path, partial(self._serve, route))
                for prefix in ("/console", "/api")
            ]
        self._table = [(m, routing.compile_path(path)[0], work) for m, path, work in table]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request = Request(scope, receive)
        body = b""
        try:
            async for chunk in request.stream():
                if len(body := body + chunk) > MAX_BODY:
                    break
        except ClientDisconnect:
            return
        response = await run_in_threadpool(self._respond, request, body)
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        await response(scope, receive, send)

    def _respond(self, request: Request, body: bytes) -> Response:
        try:
            for method, pattern, work in self._table:
                if method == request.method and (match := pattern.match(_path(request))):
                    in_path = {name: unquote(text) for name, text in match.groupdict().items()}
                    return work(request, _values(request, body) | in_path)
            raise not_found("page")
        except EgressPolicyError as error:
            return self._failure(request, error.reason, error.remedy)
        except ConfigError as error:
            return self._failure(request, "bad_request", str(error))
        except Exception as error:  # its message could quote a value, so only its type is logged
            log.error("The console failed with %s.", type(error).__name__)
            return self._failure(request, "internal_error", "Something went wrong on the server.")

    def _serve(self, route: Route, request: Request, values: Data) -> Response:
        user = self._user(request, values)
        if route.needs and route.needs not in user.can:
            raise EgressPolicyError("not_permitted", f"This needs the `{route.needs}` permission.")
        wants_json = _wants_json(request)
        result = route.handler(Call(self._gate, user, values, wants_json))
        if isinstance(result, Response):
            return result
        if isinstance(result, Done):
            return _json(result.data) if wants_json else _go(f"/console{result.page}")
        if wants_json or not route.template:
            return _json(result)
        return self._page(request, route.template, result, user)

    def _user(self, request: Request, values: Data) -> User:
        if _is_api(request):
            return self._gate.services.current(keys.caller(self._gate, request.headers).user)
        if (user := sessions.user_of(self._gate, _cookie(request))) is None:
            raise EgressPolicyError(keys.UNAUTHENTICATED, "Sign in again.")
        if request.method == "POST":
            expected = sessions.csrf_token(self._gate, _cookie(request)).encode()
            given = str(values.get("csrf")).encode(errors="replace")
            _require_own_page(request, hmac.compare_digest(given, expected))
        return self._gate.services.current(user)

    def _page(
        self, request: Request, name: str, data: Data, user: User | None, status: int = 200
    ) -> Response:
        frame = {
            "user": user,
            "navigation": user and self._navigation(self._gate, user),
            "csrf": sessions.csrf_token(self._gate, _cookie(request)),
            "query": request.query_params,
            "path": _path(request),
        }
        return HTMLResponse(self._pages.get_template(name).render(data | frame), status)

    def _failure(self, request: Request, reason: str, remedy: str) -> Response:
        status = _STATUS.get(reason, 403)
        if _wants_json(request):
            return _json({"error": {"reason": reason, "message": remedy}}, status)
        if status == 401:
            back = {"next": _path(request)} if request.method == "GET" else {}
            return _go(f"{_SIGN_IN}?{urlencode(back)}")
        user = sessions.user_of(self._gate, _cookie(request)) if status < 500 else None
        user = user and self._gate.services.current(user)
        return self._page(request, "error.html", {"status": status, "remedy": remedy}, user, status)

    def _static(self, request: Request, values: Data) -> Response:
        if (name := values["name"]) not in _STATIC:
            raise not_found("file")
        content = files(__package__).joinpath("static", name).read_bytes()
        return Response(content, media_type=_STATIC[name], headers={"cache-control": "max-age=300"})

    def _home(self, request: Request, values: Data) -> Response:
        can = self._user(request, values).can
        page = "approvals" if "approve" in can else "overview" if "audit" in can else "runs"
        return _go(f"/console/{page}")

    def _sign_in_page(self, request: Request, values: Data, failed: bool = False) -> Response:
        data = {"failed": failed, "next": _onward(values)}
        return self._page(request, "sign_in.html", data, None, 401 if failed else 200)

    def _sign_in(self, request: Request, values: Data) -> Response:
        _require_own_page(request)
        if (key := keys.authenticate(self._gate, str(values.get("key")).strip())) is None:
            return self._sign_in_page(request, values, failed=True)
        response = _go(_onward(values))
        secure = "https" in (request.scope["scheme"], request.headers.get("origin", "")[:5])
        cookie = sessions.begin(self._gate, key)
        response.set_cookie(
            sessions.COOKIE,
            cookie,
            path="/console",
            secure=secure,
            httponly=True,
            samesite="strict",
        )
        return response

    def _sign_out(self, request: Request, values: Data) -> Response:
        self._user(request, values)
        sessions.end(self._gate, _cookie(request))
        response = _go(_SIGN_IN)
        response.delete_cookie(sessions.COOKIE, path="/console")
        return response


def _values(request: Request, body: bytes) -> Data:
    if len(body) > MAX_BODY:
        raise EgressPolicyError("too_large", f"A request's body is at most {MAX_BODY:,} bytes.")
    if request.method == "GET":
        return dict(request.query_params)
    if not body.lstrip().startswith((b"{", b"[")):
        return dict(parse_qsl(body.decode(errors="replace")))
    try:
        return {**json.loads(body)}
    except ValueError, TypeError, RecursionError:
        raise ConfigError("The body is not a JSON object.") from None


def _require_own_page(request: Request, has_token: bool = True) -> None:
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        own = site == "same-origin"
    else:  # browsers send that header only over HTTPS or to localhost
        own = "origin" not in headers or headers["origin"].partition("://")[2] == headers.get(
            "host"
        )
    if not (own and has_token):
        raise EgressPolicyError("csrf", "This form is not from this session. Reload and try again.")


def _onward(values: Data) -> str:
    page = str(values.get("next"))
    return page if page.startswith("/console/") and page.isascii() else "/console"


def _path(request: Request) -> str:
    """Still quoted, so that a slash inside an id is not a separator."""
    return str(request.scope["raw_path"].decode("latin-1").rstrip("/"))


def _cookie(request: Request) -> str:
    return request.cookies.get(sessions.COOKIE, "")


def _is_api(request: Request) -> bool:
    return _path(request).startswith("/api")


def _wants_json(request: Request) -> bool:
    return _is_api(request) or request.headers.get("accept") == "application/json"


def _json(data: Any, status: int = 200) -> Response:
    # Escaped to ASCII, since content can hold a lone surrogate.
    return Response(json.dumps(data), status, media_type="application/json")


def _go(path: str) -> Response:
    return RedirectResponse(path, 303)

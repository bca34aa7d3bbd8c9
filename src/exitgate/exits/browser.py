"""The browser's exits. The browser has no network: each request is checked, and sent, from here.

A GET is a `navigate`, and anything else is a `form`. Tokens are restored on the way out, after
the page has let go of the request, so no script on it ever sees an original.
"""

import html
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

import httpx2

from exitgate.check import intake
from exitgate.check.reader import Reader
from exitgate.check.scope import Scope
from exitgate.errors import EgressPolicyError, NotSent, ToolError
from exitgate.exits import network
from exitgate.exits.forms import Form, anti_forgery_values
from exitgate.exits.network import MAX_REDIRECTS, Dialler, destination_of
from exitgate.exits.tool import Ask, ToolCall
from exitgate.labels import Sink
from exitgate.policy.destinations import Destination
from exitgate.policy.tools import Tool
from exitgate.tokens import SECRET

NAVIGATE = Tool("browser_navigate", Sink.NAVIGATE, destination=("url",))
FORM = Tool("browser_form", Sink.FORM)
TOOLS = (NAVIGATE, FORM)
SOURCE = "web"

_TIMEOUT = {"timeout": httpx2.Timeout(30).as_dict()}
_OURS_TO_WRITE = ("host", "content-length", "accept-encoding", "connection")
_BROWSERS_OWN = re.compile(r"sec-.*|user-agent|origin|host|cookie")
_FOR_ANY_ORIGIN = ("accept", "accept-language", "user-agent")
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")


class Request(NamedTuple):
    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes = b""
    kind: str = "document"  # or image, script, fetch...


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Traffic:
    """All the requests of one browser context."""

    def __init__(self, scope: Scope, ask: Ask | None, dialler: Dialler) -> None:
        self._scope, self._ask, self._dialler = scope, ask, dialler
        self._served: defaultdict[Destination, set[str]] = defaultdict(set)
        self._cookies: set[str] = set()  # those that no script wrote
        self._tokens_out: set[str] = set()
        self._redirects = 0
        self._awaited: set[tuple[bytes, str]] = set()  # where a redirect has sent a page

    def send(self, request: Request) -> Reply:
        """Raises a refusal, or gives what the browser gets in reply."""
        for _ in range(MAX_REDIRECTS):
            response = self._checked(request)
            if not response.has_redirect_location:
                self._redirects = 0
                self._awaited.discard(_page(request.url))
                return _reply(response)
            request = self._redirected(request, response)
            if request.kind == "document":
                return self._go_on_to(request.url, response)
        raise _too_many_redirects()

    def start_with(self, cookies: list[dict[str, Any]]) -> None:
        self._cookies.update(_pairs(cookies))

    def refusal_page(self, url: str) -> Reply | None:
        """A page that stands in for a redirect never finishes loading unless another follows it."""
        with suppress(httpx2.InvalidURL, KeyError):
            self._awaited.remove(_page(url))
            return Reply(403, {"content-type": "text/plain"}, b"exitgate stopped a redirect.")
        return None

    def fetch(self, url: str, cookies: list[dict[str, Any]]) -> bytes:
        """For `<a download>`, whose request Playwright does not show."""
        cookie = "; ".join(_pairs(cookies))
        reply = self.send(
            Request("GET", url, {"cookie": cookie} if cookie else {}, kind="download")
        )
        if reply.status >= 400:
            raise ToolError("DownloadFailed", f"The site answered with status {reply.status}.")
        return reply.body

    def read[T](self, work: Callable[[Reader], T]) -> T:
        """Mask what a page holds. Unless the policy lists it, the web is not a private source."""
        policy = self._scope.services.rules().policy
        source = NAVIGATE.under(policy).source or (SOURCE if SOURCE in policy.sources else None)
        network.distrust(self._scope)
        return intake.read(self._scope, source, work, echoes=self._tokens_out)

    def read_text(self, text: str) -> str:
        return self.read(lambda reader: reader.text(text, SOURCE))

    def read_file(self, content: bytes, name: str) -> bytes:
        return self.read(lambda reader: reader.file_bytes(io.BytesIO(content), name))

    def typeable(self, text: str) -> str:
        """With tokens for its values: a page's scripts read what is typed into it."""
        masked = intake.keep(self._scope, lambda release: release.text(text, "text"))
        self._tokens_out.update(re.findall(r"\[[A-Z_0-9]+-[\d.]+\]", masked))
        return masked

    def close(self) -> None:
        self._dialler.close()

    def _checked(self, request: Request) -> httpx2.Response:
        origin = destination_of(httpx2.URL(request.url))
        methods = _methods(request)
        tool, form = NAVIGATE, None
        if methods not in (["GET"], ["HEAD"]) or request.body:
            tool, form = self._form(request, methods, origin)
        (address,) = tool.destination
        self._require_plain_envelope(tool, request, form)
        arguments = {**(form.fields if form else {}), address: request.url}
        responses: list[httpx2.Response] = []

        def deliver(final: dict[str, Any]) -> None:
            cleared = request._replace(url=final[address], body=form.body(final) if form else b"")
            responses.append(self._deliver(tool, cleared))

        ToolCall(self._scope, tool, arguments, ask=self._ask).run(deliver)
        network.distrust(self._scope)
        if "html" in responses[0].headers.get("content-type", ""):
            self._served[origin].update(anti_forgery_values(responses[0].content))
        return responses[0]

    def _form(self, request: Request, methods: list[str], origin: Destination) -> tuple[Tool, Form]:
        """The address is named for the method, `delete_to`, so an approval shows and binds it."""
        address = "_".join([*methods, "to"]).lower()
        try:
            if not set(methods).issubset(_METHODS):
                remedy = f"A request's method is one of: {', '.join(_METHODS)}."
                raise EgressPolicyError("unreadable_form", remedy)
            form = Form(request.headers.get("content-type", ""), request.body, self._served[origin])
            if address in form.fields:
                raise EgressPolicyError("unreadable_form", "A field has the name of its address.")
        except EgressPolicyError as error:
            intake.record_refused_read(self._scope, FORM.name, error)
            raise
        return FORM._replace(destination=(address,)), form

    def _require_plain_envelope(self, tool: Tool, request: Request, form: Form | None) -> None:
        """Headers and field names are the page's own, and are sent as they are. A script could
        write into them, so they may hold no value of the run that a server did not send."""
        headers = request.headers.items()
        texts = [v for k, v in headers if not _BROWSERS_OWN.fullmatch(k)]
        cookies = request.headers.get("cookie", "").split("; ")
        texts += [cookie for cookie in cookies if cookie not in self._cookies]
        text = "\n".join([*request.headers, *texts, *(form.names if form else ())])
        text += "\n" + unquote(text)
        state, detector = self._scope.state, self._scope.services.rules().detector
        with state.lock:
            spans = state.memory.known(detector).find(text)
        if any(
            span.kind != SECRET for span in spans
        ):  # a session's cookie is a secret, and its own
            remedy = "The page put a personal value in a header, a cookie or a field's name."
            raise network.refused(self._scope, tool.name, "private_data_in_header", remedy)

    def _deliver(self, tool: Tool, request: Request) -> httpx2.Response:
        """A form that is sent on within its origin is still the one send that was checked."""
        url = httpx2.URL(request.url)
        try:
            addresses = self._dialler.addresses(self._scope, tool.name, url)
        except (EgressPolicyError, httpx2.ConnectError) as error:
            raise (NotSent(str(error)) if tool.has_effect else error) from None
        headers = {k: v for k, v in request.headers.items() if k not in _OURS_TO_WRITE}
        for hop in range(MAX_REDIRECTS):
            outgoing = httpx2.Request(
                request.method, url, headers=headers, content=request.body, extensions=_TIMEOUT
            )
            try:
                response = self._dialler.send(outgoing, addresses)
            except network.NO_CONNECTION as error:
                raise (error if hop else NotSent(f"No connection: {error}")) from None
            cookies = response.headers.get_list("set-cookie")
            self._cookies.update(cookie.partition(";")[0] for cookie in cookies)
            if not (tool.sink is Sink.FORM and _repeats(response) and _stays(response)):
                break
            url = _target(response)
        return response

    def _redirected(self, request: Request, response: httpx2.Response) -> Request:
        stays = _stays(response)
        resent = _repeats(response) and request.method not in ("GET", "HEAD")
        # A script would read another origin's reply as its own.
        if resent or (request.kind in ("fetch", "xhr") and not stays):
            remedy = (
                "The site sent this request on to another origin than the one that was checked."
            )
            tool = FORM if resent else NAVIGATE
            raise network.refused(self._scope, tool.name, "destination_changed", remedy)
        headers = {
            name: value
            for name, value in request.headers.items()
            if name in _FOR_ANY_ORIGIN or (stays and name != "content-type")
        }
        return Request("GET", str(_target(response)), headers, kind=request.kind)

    def _go_on_to(self, url: str, response: httpx2.Response) -> Reply:
        """Playwright shows us no request that follows a real redirect, so a page stands in."""
        self._redirects += 1
        if self._redirects > MAX_REDIRECTS:
            self._redirects = 0
            raise _too_many_redirects()
        self._awaited.add(_page(url))
        script = json.dumps(url).replace("<", "\\u003c")
        page = (
            f"<script>location.replace({script})</script>"
            f'<noscript><meta http-equiv=refresh content="0;url={html.escape(url)}"></noscript>'
        )
        headers = {"content-type": "text/html", "referrer-policy": "no-referrer"}
        cookies = {k: v for k, v in _reply(response).headers.items() if k == "set-cookie"}
        return Reply(200, headers | cookies, page.encode())


def _methods(request: Request) -> list[str]:
    """Many servers let a header stand in for the method."""
    overrides = filter(None, map(request.headers.get, _METHOD_OVERRIDES))
    return [method.strip().upper() for method in (request.method, *overrides)]


def _reply(response: httpx2.Response) -> Reply:
    headers = dict(response.headers)
    if cookies := response.headers.get_list("set-cookie"):
        headers["set-cookie"] = "\n".join(cookies)
    # Where this is missing, Playwright lets every origin read the reply.
    headers.setdefault("access-control-allow-origin", "none")
    return Reply(response.status_code, headers, response.content)


def _pairs(cookies: list[dict[str, Any]]) -> list[str]:
    return [f"{cookie['name']}={cookie['value']}" for cookie in cookies]


def _page(url: str) -> tuple[bytes, str]:
    parsed = httpx2.URL(url)
    return parsed.netloc, parsed.path


def _target(response: httpx2.Response) -> httpx2.URL:
    try:
        url = response.request.url.join(response.headers["location"])
    except httpx2.InvalidURL:
        raise EgressPolicyError("bad_destination", "A redirect's target cannot be read.") from None
    destination_of(url)  # refuses javascript:, file: and the like
    return url


def _repeats(response: httpx2.Response) -> bool:
    return response.has_redirect_location and response.status_code in (307, 308)


def _stays(response: httpx2.Response) -> bool:
    before, after = response.request.url, _target(response)
    return (before.scheme, before.netloc) == (after.scheme, after.netloc)


def _too_many_redirects() -> ToolError:
    return ToolError("TooManyRedirects", f"The site redirected more than {MAX_REDIRECTS} times.")

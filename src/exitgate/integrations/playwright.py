"""A Playwright browser context whose every request passes the check."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from playwright.sync_api import Error as PlaywrightError

from exitgate.errors import (
    ApprovalRequired,
    EgressPolicyError,
    ExitgateError,
    OutcomeUnknown,
    ToolError,
    hides_values,
)
from exitgate.exits.browser import Reply, Request, Traffic
from exitgate.exits.network import Dialler
from exitgate.run import Run

__all__ = ["AsyncBrowser", "Browser"]

# WebRTC takes no notice of a proxy.
_NO_WEBRTC = "delete globalThis.RTCPeerConnection; delete globalThis.webkitRTCPeerConnection"
# A token is no valid address, and the browser would not submit it.
_ACCEPT_TOKENS = "field => { if (field.form) field.form.noValidate = true }"


class _Guard:
    """What the two flavours share."""

    context: Any

    def __init__(self, run: Run, browser: Any, **options: Any) -> None:
        """`browser` is a launched Playwright browser, and `options` are those of `new_context`."""
        self._traffic = Traffic(run.scope, run.ask, Dialler())
        self._browser, self._options = browser, options
        #: Why each request that did not go through was stopped, also pictures and scripts.
        self.stopped: list[ExitgateError] = []
        self._to_raise: list[ExitgateError] = []

    @property
    def page(self) -> Any:
        """The newest Playwright page. What you read from it yourself is not masked."""
        return self.context.pages[-1]

    def _context_options(self) -> dict[str, Any]:
        """A proxy that answers nothing, so what we are not shown, such as a WebSocket, fails."""
        self._dead_end = socket.socket()
        self._dead_end.bind(("127.0.0.1", 0))
        server = f"http://127.0.0.1:{self._dead_end.getsockname()[1]}"
        proxy = {"server": server, "bypass": "<-loopback>"}
        return self._options | {"proxy": proxy, "service_workers": "block"}

    def _close(self) -> None:
        self._dead_end.close()
        self._traffic.close()

    def _answer(self, request: Any, headers: dict[str, str], on_top: bool) -> Reply | None:
        kind = "document" if request.is_navigation_request() else request.resource_type
        try:
            body = request.post_data_buffer or b""
            return self._traffic.send(Request(request.method, request.url, headers, body, kind))
        except ExitgateError as caught:
            error = caught.with_traceback(None)
        except Exception as caught:
            error = ToolError(type(caught).__name__, "The request could not be checked.")
        self.stopped.append(error)
        needs_person = isinstance(error, ApprovalRequired | OutcomeUnknown)
        if on_top or (needs_person and request.method != "GET"):
            self._to_raise.append(error)
        return self._traffic.refusal_page(request.url) if kind == "document" else None

    @contextmanager
    def _acting(self) -> Iterator[None]:
        """Raise why a page or a form was stopped. Playwright's own errors quote the page."""
        failure = None
        try:
            yield
        except PlaywrightError as error:
            failure = error
        stopped, self._to_raise = self._to_raise, []
        if stopped:
            raise stopped[0]
        if failure:
            raise ToolError(type(failure).__name__, self._traffic.read_text(failure.message))


def _is_on_top(request: Any) -> bool:
    try:
        return request.is_navigation_request() and request.frame.parent_frame is None
    except PlaywrightError:  # a pop-up, which has no frame yet
        return True


def _require_web(url: str) -> str:
    """`file:` and the like make no request, so the check would never see them."""
    if not url.lower().startswith(("http://", "https://")):
        raise EgressPolicyError(
            "bad_destination", "Give a URL that starts with https:// or http://."
        )
    return url


class Browser(_Guard):
    """Use it with `with`. Its methods give masked text, and are fit to hand to a model."""

    def __enter__(self) -> Self:
        self.context = self._browser.new_context(**self._context_options())
        self.context.add_init_script(_NO_WEBRTC)
        self.context.route("**/*", self._route)
        self._traffic.start_with(self.context.cookies())
        self.context.new_page()
        return self

    def __exit__(self, *error: object) -> None:
        try:
            self.context.close()
        finally:
            self._close()

    @hides_values
    def goto(self, url: str) -> None:
        """Open a web page."""
        with self._acting():
            self.page.goto(_require_web(url))

    @hides_values
    def fill(self, selector: str, text: str) -> None:
        """Type into a field. A token gets its value only as the form leaves."""
        with self._acting():
            field = self.page.locator(selector)
            field.evaluate(_ACCEPT_TOKENS)
            field.fill(self._traffic.typeable(text))

    @hides_values
    def click(self, selector: str) -> None:
        """Click a link or a button."""
        with self._acting():
            self.page.locator(selector).click()
            if not self._to_raise:
                self.page.wait_for_load_state()

    @hides_values
    def text(self, selector: str = "body") -> str:
        """The text of the page, or of one element."""
        with self._acting():
            text = self.page.locator(selector).inner_text()
        return self._traffic.read_text(text)

    @hides_values
    def download(self, selector: str) -> bytes:
        """Click something that starts a download, and return the file, masked."""
        with self._acting():
            with self.page.expect_download() as started:
                self.click(selector)
            download = started.value
            if download.failure():
                content = self._traffic.fetch(download.url, self.context.cookies(download.url))
            else:
                content = Path(download.path()).read_bytes()
                download.delete()
        return self._traffic.read_file(content, download.suggested_filename)

    def _route(self, route: Any) -> None:
        with suppress(PlaywrightError):  # the page has gone meanwhile
            request = route.request
            if reply := self._answer(request, request.all_headers(), _is_on_top(request)):
                route.fulfill(**reply._asdict())
            else:
                route.abort("aborted")  # leaves the page as it is, with what was typed


class AsyncBrowser(_Guard):
    """`Browser`, for Playwright's async API."""

    async def __aenter__(self) -> Self:
        self.context = await self._browser.new_context(**self._context_options())
        await self.context.add_init_script(_NO_WEBRTC)
        await self.context.route("**/*", self._route)
        self._traffic.start_with(await self.context.cookies())
        await self.context.new_page()
        return self

    async def __aexit__(self, *error: object) -> None:
        try:
            await self.context.close()
        finally:
            self._close()

    @hides_values
    async def goto(self, url: str) -> None:
        """Open a web page."""
        with self._acting():
            await self.page.goto(_require_web(url))

    @hides_values
    async def fill(self, selector: str, text: str) -> None:
        """Type into a field. A token gets its value only as the form leaves."""
        with self._acting():
            field = self.page.locator(selector)
            await field.evaluate(_ACCEPT_TOKENS)
            await field.fill(await asyncio.to_thread(self._traffic.typeable, text))

    @hides_values
    async def click(self, selector: str) -> None:
        """Click a link or a button."""
        with self._acting():
            await self.page.locator(selector).click()
            if not self._to_raise:
                await self.page.wait_for_load_state()

    @hides_values
    async def text(self, selector: str = "body") -> str:
        """The text of the page, or of one element."""
        with self._acting():
            text = await self.page.locator(selector).inner_text()
        return await asyncio.to_thread(self._traffic.read_text, text)

    @hides_values
    async def download(self, selector: str) -> bytes:
        """Click something that starts a download, and return the file, masked."""
        with self._acting():
            async with self.page.expect_download() as started:
                await self.click(selector)
            download = await started.value
            if await download.failure():
                cookies = await self.context.cookies(download.url)
                content = await asyncio.to_thread(self._traffic.fetch, download.url, cookies)
            else:
                content = Path(await download.path()).read_bytes()
                await download.delete()
        return await asyncio.to_thread(
            self._traffic.read_file, content, download.suggested_filename
        )

    async def _route(self, route: Any) -> None:
        with suppress(PlaywrightError):
            request = route.request
            headers, on_top = await request.all_headers(), _is_on_top(request)
            if reply := await asyncio.to_thread(self._answer, request, headers, on_top):
                await route.fulfill(**reply._asdict())
            else:
                await route.abort("aborted")

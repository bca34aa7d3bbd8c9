"""A connector at a URL, over streamable HTTP. Redirects are not followed."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx2

from exitgate.errors import NotSent
from exitgate.exits.connector import protocol
from exitgate.exits.connector.protocol import MAX_MESSAGE_BYTES, ConnectorFailed, Json
from exitgate.policy.model import Connector

_SESSION = "mcp-session-id"


class SessionLost(NotSent):
    """The server restarted, and turned the request away unread."""


class Remote:
    def __init__(self, entry: Connector, notified: Callable[[str], None]) -> None:
        headers = {"accept": "application/json, text/event-stream"}
        if entry.key_env:
            if not (key := os.environ.get(entry.key_env, "").strip()):
                raise NotSent(f"its key variable {entry.key_env} is not set")
            headers["authorization"] = f"Bearer {key}"
        self._client = httpx2.Client(headers=headers, timeout=entry.timeout)
        self._url, self._timeout, self._notified = str(entry.url), entry.timeout, notified
        self.is_open = True

    def request(self, request: Json, headers: Callable[[], dict[str, str]]) -> Json:
        deadline, sent = time.monotonic() + self._timeout, headers()
        with self._post(request, sent) as response:
            reply = None
            with suppress(ValueError, LookupError, TypeError):
                # To the end of the body, so that the connection can be used again.
                for message in _messages(response):
                    if "method" not in message:
                        reply = message if "result" in message or "error" in message else reply
                    elif "id" in message:
                        self.tell(protocol.answer_to_connector(message), sent)
                    else:
                        self._notified(message["method"])
                    if time.monotonic() > deadline:
                        break
        if reply is not None and response.status_code < 500:
            return reply
        turned_away = 300 <= response.status_code < 500
        raise (NotSent if turned_away else ConnectorFailed)(
            f"it answered HTTP {response.status_code} with no result"
        )

    def tell(self, message: Json, headers: dict[str, str]) -> None:
        with self._post(message, headers) as response:
            response.read()

    def close(self) -> None:
        self.is_open = False
        if _SESSION in self._client.headers and not self._client.is_closed:
            with suppress(httpx2.HTTPError):
                self._client.delete(self._url, timeout=2)
        self._client.close()

    @contextmanager
    def _post(self, message: Json, headers: dict[str, str]) -> Iterator[httpx2.Response]:
        headers = {"content-type": "application/json", **headers}
        try:
            with self._client.stream(
                "POST", self._url, content=protocol.encode(message), headers=headers
            ) as response:
                if response.status_code == 404 and _SESSION in response.request.headers:
                    self.is_open = False
                    raise SessionLost("its session ended")
                if message.get("method") == "initialize" and _SESSION in response.headers:
                    self._client.headers[_SESSION] = response.headers[_SESSION]
                yield response
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout) as error:
            raise NotSent(f"it cannot be reached ({type(error).__name__})") from None
        except httpx2.HTTPError as error:
            raise ConnectorFailed(f"no answer ({type(error).__name__})") from None


def _messages(response: httpx2.Response) -> Iterator[Json]:
    if response.headers.get("content-type", "").lower().startswith("text/event-stream"):
        events = httpx2.EventSource(response, max_event_size=MAX_MESSAGE_BYTES)
        yield from (protocol.decode(event.data) for event in events if event.data)
        return
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_MESSAGE_BYTES:
            raise ConnectorFailed(protocol.TOO_LARGE)
    yield protocol.decode(bytes(body))

"""The model gateway: OpenAI's, Anthropic's and Gemini's APIs, each passed on as itself."""

import time
from collections.abc import Mapping
from urllib.parse import parse_qsl

import aiohttp
import orjson

from exitgate.content import wire
from exitgate.content.wire.base import Wire
from exitgate.errors import EgressPolicyError
from exitgate.exits.model import providers
from exitgate.exits.model.exchange import Call, Exchange, Outgoing
from exitgate.gate import Gate
from exitgate.server import keys
from exitgate.server.gateway import asgi
from exitgate.server.gateway.failures import Failure, failure_of
from exitgate.server.gateway.metrics import Metrics
from exitgate.server.gateway.relay import Relay
from exitgate.server.gateway.work import QUICK_TO_PARSE, Work, is_small

#: Not a status that anyone is sent: how the metrics count a client that hung up.
_HUNG_UP = 499
_JSON = {"content-type": "application/json"}


class Gateway:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._work = Work(gate)
        self._session: aiohttp.ClientSession | None = None
        self.metrics = Metrics()

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        headers = {
            name.decode(): value.decode(errors="replace") for name, value in scope["headers"]
        }
        query = dict(parse_qsl(scope["query_string"].decode(errors="replace")))
        if "key" in query:
            headers.setdefault("x-goog-api-key", query["key"])
        endpoint = _endpoint(scope["method"], scope["path"])
        spoken = endpoint.wire if endpoint else _wire_of(headers)
        relay, status = None, _HUNG_UP
        self.metrics.open += 1
        try:
            self._work.follow_policy()
            caller = await self._work.do(lambda: keys.caller(self._gate, headers))
            if endpoint is None:
                await asgi.respond(send, status := 200, self._models(scope, caller, spoken), _JSON)
                return
            if endpoint.job == "stream" and query.get("alt") != "sse":
                raise EgressPolicyError("unsupported", "Ask for a stream with ?alt=sse.")
            body = await asgi.read_body(receive, headers.get("content-length", ""))
            exchange, outgoing = await self._open(caller, endpoint, body)
            relay = Relay(exchange, self._work, send)
            with asgi.until_hang_up(receive):
                if outgoing:
                    await relay.call(self._connections(), outgoing, headers, query)
                else:
                    await relay.replay(exchange.held or b"")
            status = relay.status
        except asgi.HungUp:
            status = relay.status if relay and relay.finished else _HUNG_UP
        except Exception as error:
            failure = failure_of(error)
            status = failure.status
            await self._fail(send, spoken, failure, bool(relay and relay.streaming))
        finally:
            self.metrics.open -= 1
            self.metrics.requests[spoken.api, status] += 1

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()
        self._work.close()

    async def _open(
        self, caller: keys.Caller, endpoint: wire.Endpoint, body: bytes
    ) -> tuple[Exchange, Outgoing | None]:
        _, user, run_id, model_policy, task, trace_id = caller
        services, started = self._gate.services, time.perf_counter()
        call = Call(services, user, endpoint, model_policy, run_id, task, trace_id, served=True)

        def check_if_small() -> tuple[Exchange, bool, Outgoing | None]:
            exchange = Exchange.of_bytes(call, body)
            small = is_small(exchange.unread())
            return exchange, small, exchange.open() if small else None

        quick = len(body) < QUICK_TO_PARSE
        exchange, done, outgoing = await self._work.do(check_if_small, small=quick, owner=user)
        if not done:
            outgoing = await self._work.do(exchange.open, small=False, owner=user)
        self.metrics.checked(time.perf_counter() - started)
        return exchange, outgoing

    async def _fail(self, send: asgi.Send, spoken: Wire, failure: Failure, streaming: bool) -> None:
        status, code, message, headers = failure
        self.metrics.refusals[code] += status < 500
        if streaming:
            await asgi.write(send, spoken.encode(spoken.error_event(status, code, message)))
        else:
            body = orjson.dumps(spoken.error(status, code, message))
            await asgi.respond(send, status, body, headers | _JSON)

    def _models(self, scope: asgi.Scope, caller: keys.Caller, spoken: Wire) -> bytes:
        """The models that the policy names. No vendor is asked."""
        if (scope["method"], scope["path"]) not in (
            ("GET", "/v1/models"),
            ("GET", "/v1beta/models"),
        ):
            raise wire.unknown_path()
        found = providers.candidates(self._gate.policy, caller.model_policy, spoken.api)
        models = {m: name for name, p in found.items() for m in (p.model, p.embedding_model) if m}
        return orjson.dumps(spoken.listing(models))

    def _connections(self) -> aiohttp.ClientSession:
        if self._session is None:
            connector = aiohttp.TCPConnector(limit=0)
            jar = aiohttp.DummyCookieJar()  # one user's cookie is not another's
            self._session = aiohttp.ClientSession(connector=connector, cookie_jar=jar)
        return self._session


def _endpoint(method: str, path: str) -> wire.Endpoint | None:
    found = wire.endpoint(path) if method == "POST" else None
    prefix = "/v1" if found and found.wire.api == "openai" else ""
    return found if found and path == prefix + found.path else None


def _wire_of(headers: Mapping[str, str]) -> Wire:
    if "anthropic-version" in headers:
        return wire.MESSAGES
    return wire.GEMINI if "x-goog-api-key" in headers else wire.CHAT

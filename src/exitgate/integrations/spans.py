"""The OpenTelemetry processor that `Telemetry.span_processor` returns.

It stands before the exporter's queue: beyond that, nothing tells which run a span came from.
"""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, Span, SpanProcessor
from opentelemetry.trace import Link, Status

from exitgate.check.scope import Scope
from exitgate.errors import EgressPolicyError
from exitgate.exits.telemetry import Stamp, joined, stamp_of
from exitgate.run.base import OPEN_RUNS


class _Origin:
    """The run that a span began in, and those of the spans beneath it."""

    def __init__(self) -> None:
        self.began_in: Scope | None = runs[-1].scope if (runs := OPEN_RUNS.get()) else None
        self.beneath: set[Stamp] = set()

    def stamp(self) -> Stamp | None:
        stamp = stamp_of(self.began_in) if self.began_in else None
        for other in self.beneath.copy():
            stamp = joined(stamp, other)
        return stamp


class MaskingProcessor(SpanProcessor):
    def __init__(self, processor: SpanProcessor, clear: Callable[[Any, Stamp | None], Any]) -> None:
        self._processor, self._clear = processor, clear
        # `on_end` gets a copy of the span, so it goes by id. An entry lives as long as its span.
        self._origins: WeakValueDictionary[int, _Origin] = WeakValueDictionary()
        self._held: WeakKeyDictionary[Span, _Origin] = WeakKeyDictionary()
        self._resource: tuple[Resource, Resource] | None = None  # the last one, and its masked copy

    def on_start(self, span: Span, parent_context: Any = None) -> None:
        self._origins[span.context.span_id] = self._held[span] = _Origin()
        self._processor.on_start(span, parent_context)

    def on_end(self, span: ReadableSpan) -> None:
        origin = self._origins.get(span.context.span_id)
        run = origin.stamp() if origin else None
        # A request's span is wider than its run, and records the run's errors.
        if run and span.parent and (parent := self._origins.get(span.parent.span_id)):
            parent.beneath.add(run)
        self._processor.on_end(self._masked(span, run))

    def shutdown(self) -> None:
        self._processor.shutdown()

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return self._processor.force_flush(timeout_millis)

    def _masked(self, span: ReadableSpan, run: Stamp | None) -> ReadableSpan:
        """One that cannot be cleared keeps its ids and times, so that the trace stays whole."""
        last = self._resource
        shared = last[1] if last and last[0] is span.resource else None
        parts = [
            span.name,
            span.status.description,
            span.attributes,
            [[event.name, event.attributes] for event in span.events],
            [link.attributes for link in span.links],
            {} if shared else span.resource.attributes,
        ]
        try:
            name, status, attributes, events, links, of_resource = self._clear(parts, run)
            resource = shared or Resource(of_resource, span.resource.schema_url)
            self._resource = span.resource, resource
        except EgressPolicyError as error:
            name, status, attributes = f"[withheld by exitgate: {error.reason}]", None, {}
            events, links, resource = [], [], shared or Resource.get_empty()
        return ReadableSpan(
            name,
            span.context,
            span.parent,
            resource,
            attributes,
            [Event(*new, old.timestamp) for new, old in zip(events, span.events, strict=False)],  # type: ignore[call-arg]
            [Link(old.context, new) for new, old in zip(links, span.links, strict=False)],
            kind=span.kind,
            status=Status(span.status.status_code, status),
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
        )

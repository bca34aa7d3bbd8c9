"""The OpenTelemetry exporter that `Telemetry.span_exporter` returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.trace import Link, Status

from exitgate.errors import EgressPolicyError


class MaskingExporter(SpanExporter):
    def __init__(self, exporter: SpanExporter, clear: Callable[[Any], Any]) -> None:
        self._exporter, self._clear = exporter, clear

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        resources: dict[int, Resource] = {}
        return self._exporter.export([self._masked(span, resources) for span in spans])

    def shutdown(self, *args: Any, **kwargs: Any) -> None:
        self._exporter.shutdown(*args, **kwargs)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        return self._exporter.force_flush(timeout_millis)

    def _masked(self, span: ReadableSpan, resources: dict[int, Resource]) -> ReadableSpan:
        """One that cannot be cleared keeps its ids and times, so that the trace stays whole."""
        shared = resources.get(id(span.resource))
        parts = [
            span.name,
            span.status.description,
            span.attributes,
            [[event.name, event.attributes] for event in span.events],
            [link.attributes for link in span.links],
            {} if shared else span.resource.attributes,
        ]
        try:
            name, status, attributes, events, links, of_resource = self._clear(parts)
            resource = shared or Resource(of_resource, span.resource.schema_url)
            resources[id(span.resource)] = resource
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

"""Logs, traces and error reports: a `logging` filter, an OpenTelemetry wrapper, Sentry's hooks."""

import dataclasses
import datetime
import logging
import re
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cache
from pathlib import Path
from string.templatelib import Template, convert
from typing import Any
from weakref import WeakSet

import pydantic

from exitgate.content.plain_data import as_data
from exitgate.errors import EgressPolicyError
from exitgate.exits.telemetry import Stamp, TelemetryExit, joined, stamp_of
from exitgate.gate import Gate
from exitgate.run.base import OPEN_RUNS

__all__ = ["Telemetry"]

_PLAIN = (str, int, float, bool, type(None))
_MAX_DEPTH = 20
_PLACEHOLDER = re.compile("%[sd]")
_NAMED_NUMBER = re.compile(r"%%|%\(([^()]*)\)[-#+ \d.]*[hlL]?[diouxXeEfFgGc]")
#: What `logging` itself puts on a record. The rest came from `extra`.
_STANDARD = frozenset(vars(logging.makeLogRecord({}))) | {"message", "asctime"}
_STAMP = "_exitgate_run"
#: Ids and times that Sentry's SDK writes, and its server parses.
_SENTRY_OWN = frozenset({
    "event_id", "trace_id", "span_id", "parent_span_id", "timestamp", "start_timestamp",
    "end_timestamp", "time_unix_nano", "sdk", "modules", "release", "level", "platform",
})  # fmt: skip
_SENTRY_HOOKS = ("", "_transaction", "_log", "_metric", "_check_in")


class Telemetry:
    """Add it as a filter to each logging handler. One serves a whole process."""

    def __init__(self, gate: Gate) -> None:
        self._exit = TelemetryExit(gate.services)
        self._transports: WeakSet[Any] = WeakSet()
        _stamp_log_records()

    def filter(self, record: logging.LogRecord) -> bool:
        """Mask a record in place. One that cannot be cleared keeps its level, name and line."""
        run = vars(record).pop(_STAMP, None)
        extra = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        try:
            self._mask_record(record, extra, run)
        except Exception as error:
            record.msg, record.args = _withheld(error), None
            record.exc_text = record.stack_info = None
            vars(record).update(dict.fromkeys(extra, "[withheld]"))
        record.exc_info = None  # a formatter could print the exception again, or its locals
        if "message" in vars(record):
            record.message = record.getMessage()
        return True

    def span_processor(self, processor: Any) -> Any:
        """Wrap the OpenTelemetry `SpanProcessor` that holds your exporter."""
        from exitgate.integrations.spans import MaskingProcessor

        return MaskingProcessor(
            processor, lambda data, run: self._clear(data, "opentelemetry", run)
        )

    def before_send(self, event: Any, hint: Any = None) -> Any:
        """Sentry's hook. An event that cannot be cleared is dropped."""
        try:
            masked = self._clear(_without_own(event), "sentry")
            if hint and hint.get("attachments"):
                hint["attachments"] = self._attachments(hint["attachments"])
            return _with_own(masked, event)
        except Exception:
            return None

    def sentry_hooks(self) -> dict[str, Any]:
        """For `sentry_sdk.init(**...)`: logs, metrics and spans each pass a hook of their own."""
        from sentry_sdk import get_client
        from sentry_sdk.consts import DEFAULT_OPTIONS

        def span(span: Any, hint: Any) -> Any:  # on None or an error, Sentry sends the original
            self._guard_headers(get_client().transport)
            return self.before_send(span) or {"name": "[withheld by exitgate]"}

        hooks: dict[str, Any] = {f"before_send{end}": self.before_send for end in _SENTRY_HOOKS}
        hooks["before_send_span"] = span
        return {name: hook for name, hook in hooks.items() if name in DEFAULT_OPTIONS}

    def flush(self) -> None:
        """Write the counts to the ledger now. It also happens every ten seconds, and at exit."""
        self._exit.flush()

    def _clear(self, value: Any, channel: str, run: Stamp | None = None) -> Any:
        return self._exit.clear(_readable(value), channel, joined(run, _open_run()))

    def _mask_record(
        self, record: logging.LogRecord, extra: dict[str, Any], run: Stamp | None
    ) -> None:
        if _has_fields(record.msg) or _has_fields(record.args):
            # Printing loses their tags and keys, which say what is personal.
            def masked_fields(value: Any) -> Any:
                masked = self._clear(value, "logging", run) if _has_fields(value) else value
                return "".join(map(str, masked)) if isinstance(value, Template) else masked

            record.msg, args = masked_fields(record.msg), record.args
            apart = isinstance(args, tuple)  # a number beside them must stay one, for its `%d`
            record.args = tuple(map(masked_fields, args or ())) if apart else masked_fields(args)
            if isinstance(record.args, Mapping) and isinstance(record.msg, str):
                record.msg = _with_text_for_numbers(record.msg, record.args)
        structured = isinstance(record.msg, dict) and not record.args
        message = record.msg if structured else record.getMessage()
        trace = record.exc_text
        if record.exc_info and record.exc_info[0]:
            trace = "".join(traceback.format_exception(*record.exc_info)).rstrip("\n")
        parts = [message, trace, record.stack_info, extra or None]
        message, record.exc_text, record.stack_info, masked = self._clear(parts, "logging", run)
        vars(record).update(dict.fromkeys(extra.keys() - (masked or {}).keys()), **masked or {})
        record.args = _arguments_in(message, record)
        record.msg = record.msg if record.args else message

    def _guard_headers(self, transport: Any) -> None:
        """The header of a batch of spans repeats the first span's name, and passes no hook."""
        if transport is None or transport in self._transports:
            return
        self._transports.add(transport)
        send = transport.capture_envelope

        def capture(envelope: Any) -> None:
            trace = dict(envelope.headers.get("trace") or {})
            if name := trace.pop("transaction", None):
                with suppress(EgressPolicyError):
                    trace["transaction"] = self._clear(name, "sentry")
                envelope.headers["trace"] = trace
            send(envelope)

        transport.capture_envelope = capture

    def _attachments(self, attachments: Sequence[Any]) -> list[Any]:
        from sentry_sdk.attachments import Attachment

        kept = []
        for item in attachments:
            with suppress(EgressPolicyError, OSError):
                data = item.bytes() if callable(item.bytes) else item.bytes
                data = Path(item.path).read_bytes() if data is None else data
                name, data = self._exit.clear((item.filename, data), "sentry", None)
                kept.append(Attachment(data, name, content_type=item.content_type))
        return kept


def _open_run() -> Stamp | None:
    return stamp_of(runs[-1].scope) if (runs := OPEN_RUNS.get()) else None


@cache
def _stamp_log_records() -> None:
    """Behind a queue, the filter works in a thread that has no run."""
    make = logging.getLogRecordFactory()

    def stamped(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make(*args, **kwargs)
        if run := _open_run():
            setattr(record, _STAMP, run)
        return record

    logging.setLogRecordFactory(stamped)


def _with_text_for_numbers(template: str, arguments: Mapping[str, Any]) -> str:
    """A masked number is text, which `%(phone)d` cannot print."""

    def placeholder(found: re.Match[str]) -> str:
        is_text = found[1] is not None and isinstance(arguments.get(found[1]), str)
        return f"%({found[1]})s" if is_text else found[0]

    return _NAMED_NUMBER.sub(placeholder, template)


def _arguments_in(message: Any, record: logging.LogRecord) -> tuple[Any, ...] | None:
    """Cut the arguments out of the masked message again, for formatters such as uvicorn's."""
    if not (record.args and isinstance(record.args, tuple) and isinstance(record.msg, str)):
        return None
    first, *between = _PLACEHOLDER.split(record.msg)
    rest, found = f"{message[len(first) :]}\0", []
    with suppress(TypeError, ValueError):
        between[-1:] = ["".join(between[-1:]) + "\0"]
        for old, following in zip(record.args, between, strict=True):
            text, _, rest = rest.partition(following)
            found.append(old if type(old) in _PLAIN and str(old) == text else text)
        if record.msg % tuple(found) == message:
            return tuple(found)
    return None


def _withheld(error: Exception) -> str:
    reason = error.reason if isinstance(error, EgressPolicyError) else type(error).__name__
    return f"[withheld by exitgate: {reason}]"


def _is_tagged(value: Any) -> bool:
    return isinstance(value, pydantic.BaseModel) or dataclasses.is_dataclass(type(value))


def _has_fields(value: Any, depth: int = 0) -> bool:
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return True
    if isinstance(value, list | tuple):
        return depth < _MAX_DEPTH and any(_has_fields(item, depth + 1) for item in value)
    return type(value) not in _PLAIN and (
        isinstance(value, Mapping | Template) or _is_tagged(value)
    )


def _readable(value: Any, depth: int = 0) -> Any:
    """Anything can be logged, so an object that the check does not know becomes its text."""
    if type(value) in _PLAIN or _is_tagged(value) or isinstance(value, datetime.date | Decimal):
        return value
    if depth < _MAX_DEPTH and isinstance(value, Template):
        return _readable(_parts(value), depth + 1)
    if depth < _MAX_DEPTH and isinstance(value, Mapping):
        return {_readable(k, _MAX_DEPTH): _readable(v, depth + 1) for k, v in value.items()}
    if depth < _MAX_DEPTH and isinstance(value, list | tuple):
        items = [_readable(item, depth + 1) for item in value]
        return items if isinstance(value, list) else getattr(value, "_make", tuple)(items)
    return value if isinstance(value, int | float) else str(value)


def _parts(template: Template) -> list[Any]:
    """Text as an f-string would join it, so that cues stand by their values; records stay whole."""
    parts: list[Any] = [""]
    for part in template:
        if isinstance(part, str):
            parts[-1] += part
        elif _has_fields(part.value):
            parts += part.value, ""
        else:
            parts[-1] += format(convert(part.value, part.conversion), part.format_spec)
    return parts


def _without_own(event: Mapping[str, Any]) -> dict[str, Any]:
    rest = {name: value for name, value in event.items() if name not in _SENTRY_OWN}
    if trace := rest.get("contexts", {}).get("trace"):
        rest["contexts"] = {**rest["contexts"], "trace": _without_own(trace)}
    return rest


def _with_own(masked: dict[str, Any], event: Mapping[str, Any]) -> dict[str, Any]:
    whole: dict[str, Any] = as_data(masked) | {k: event[k] for k in _SENTRY_OWN & event.keys()}
    if trace := event.get("contexts", {}).get("trace"):
        whole["contexts"]["trace"] = _with_own(masked["contexts"]["trace"], trace)
    return whole

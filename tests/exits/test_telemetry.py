import io
import logging
import queue
import threading
from dataclasses import dataclass, field
from decimal import Decimal
from logging.handlers import QueueHandler, QueueListener
from typing import Annotated, NamedTuple

import pytest
import sentry_sdk
import sentry_sdk.logger
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import Link
from sentry_sdk.transport import Transport

from exitgate.integrations.telemetry import Telemetry
from exitgate.store.database import Transaction
from tests.support import API_KEY, EMAIL, PHONE, kim, python

POLICY = "sources: {crm: {labels: [TENANT_PRIVATE], fields: {holder: PERSON}}}"
HOLDER = "Quor Vex"  # only the tagged field says that this is a name
VALUES = (PHONE, EMAIL, API_KEY, HOLDER)


@pytest.fixture
def logged(request):
    """Gives a gate's telemetry, and a logger whose only handler has it as a filter."""

    def attach(gate, format="%(message)s"):
        telemetry, written = Telemetry(gate), io.StringIO()
        handler = logging.StreamHandler(written)
        handler.setFormatter(logging.Formatter(format))
        handler.addFilter(telemetry)
        log = logging.Logger("app")
        log.addHandler(handler)
        request.addfinalizer(telemetry.flush)
        return telemetry, log, written

    return attach


def clean(text):
    return not any(value in text for value in VALUES)


def test_messages_arguments_extras_and_tracebacks_are_masked(make_gate, logged):
    gate = make_gate(POLICY)
    _, log, written = logged(gate, "%(message)s | %(who)s")
    with gate.run(kim) as run:
        run.read({"holder": HOLDER}, source="crm")
        log.info("Order %d of %s, for %s", 1042, HOLDER, "[PHONE-4]", extra={"who": EMAIL})
        try:
            try:
                raise KeyError(PHONE)
            except KeyError as error:
                raise ValueError(f"bad key {API_KEY}") from error
        except ValueError:
            log.exception("Failed", extra={"who": io.UnsupportedOperation(HOLDER)}, stack_info=True)
    text = written.getvalue()
    assert text.startswith("Order 1042 of [PERSON], for [PHONE-4] | [EMAIL]\nFailed | [PERSON]\n")
    assert "KeyError: '[PHONE]'" in text and "ValueError: bad key [SECRET]" in text
    assert clean(text)


def test_tags_and_keys_count_outside_a_run_too(make_gate, logged):
    @dataclass
    class Account:
        holder: str = field(metadata={"sens": "PII", "kind": "PERSON"})

    _, log, written = logged(make_gate())
    log.info("Got %s", Account(HOLDER))
    log.info("Got %(password)s", {"password": "correct-horse-9"})
    log.info("Got %d", 4111111111111111)
    assert [line[-20:] for line in written.getvalue().splitlines()] == [
        "t(holder='[PERSON]')",
        "Got [SECRET]",
        "Got [CARD]",
    ]


def test_template_strings_and_named_tuples_keep_their_cues_and_tags(make_gate, logged):
    class Account(NamedTuple):
        holder: Annotated[str, "PERSON"]

    _, log, written = logged(make_gate())
    account, word = Account(HOLDER), "hunter2xyz"
    log.info("Got %s", account)
    log.info(t"Got {account} for {1.5:.2f}, 100%")
    log.info(t"password={word}")
    log.info("Sent %s", t"password={word}")
    assert written.getvalue().splitlines() == [
        "Got Account(holder='[PERSON]')",
        "Got Account(holder='[PERSON]') for 1.50, 100%",
        "password=[SECRET]",
        "Sent password=[SECRET]",
    ]


def test_a_named_tuple_may_hold_an_object_that_the_check_does_not_know(make_gate, logged):
    class Line:
        def __str__(self):
            return f"line {PHONE}"

    class Job(NamedTuple):
        holder: Annotated[str, "PERSON"]
        line: Line

    _, log, written = logged(make_gate())
    log.info("Got %s", Job(HOLDER, Line()))
    assert written.getvalue() == "Got Job(holder='[PERSON]', line='line [PHONE]')\n"


def test_a_number_beside_a_mapping_keeps_its_format(make_gate, logged):
    _, log, written = logged(make_gate())
    log.info("%s %.2f %d", {"phone": PHONE}, Decimal("1.5"), 4111111111111111)
    log.info("%(total).2f", {"total": Decimal("1.5")})
    assert written.getvalue() == "{'phone': '[PHONE]'} 1.50 [CARD]\n1.50\n"


def test_a_named_number_that_is_masked_is_logged_as_its_kind(make_gate, logged):
    _, log, written = logged(make_gate(POLICY))
    log.info("%(phone)d, %(phone)012.0f: %(n)03d %%(phone)d", {"phone": 2025550143, "n": 7})
    assert written.getvalue() == "[PHONE], [PHONE]: 007 %(phone)d\n"


def test_a_formatter_that_takes_the_arguments_apart_still_works(make_gate, logged):
    from uvicorn.logging import AccessFormatter

    _, log, written = logged(make_gate())
    log.handlers[0].setFormatter(AccessFormatter("%(request_line)s %(status_code)s"))
    log.info('%s - "%s %s HTTP/%s" %d', "local", "GET", f"/users/{EMAIL}", "1.1", 200)
    assert clean(written.getvalue())
    assert written.getvalue().endswith("[EMAIL] HTTP/1.1 200 OK\n")


def test_logging_issues_no_token_and_is_counted_in_batches(store, make_gate, logged):
    gate = make_gate()
    telemetry, log, _ = logged(gate)
    with gate.run(kim, id="a") as run:
        for _ in range(50):
            log.info("Call %s", PHONE)
        log.info("Write to " + EMAIL)
        assert list(gate.ledger.entries()) == []
        assert run.read("202-555-0100") == "[PHONE-1]"
    log.info("Outside")
    telemetry.flush()
    inside, outside = gate.ledger.entries(sink="telemetry")
    assert (inside["run"], inside["count"]) == ("a", 51)
    assert inside["masked"] == {"PHONE": 50, "EMAIL": 1}
    assert (outside["run"], outside["count"]) == ("", 1)
    assert gate.ledger.verify().problem is None


def test_the_last_batch_is_written_at_exit(make_gate):
    python(
        "import logging, exitgate; from exitgate.integrations.telemetry import Telemetry\n"
        "logging.basicConfig(); logging.root.handlers[0].addFilter(Telemetry(exitgate.Gate()))\n"
        "logging.warning('Done')"
    )
    assert [entry["count"] for entry in make_gate().ledger.entries()] == [1]


def test_a_record_that_cannot_be_checked_is_withheld(make_gate, logged, tmp_path):
    class Broken:
        def detect(self, text):
            raise RuntimeError(text)

    _, log, written = logged(make_gate(detectors=[Broken()]), "%(message)s %(who)s")
    log.error("Call %s", PHONE, extra={"who": HOLDER}, exc_info=ValueError(EMAIL))
    assert written.getvalue().startswith("[withheld by exitgate: ") and clean(written.getvalue())
    _, log, written = logged(make_gate(POLICY))
    log.error("%s and %s", PHONE)
    (tmp_path / "exitgate.yaml").write_text("no_such_key: 1")
    log.error(HOLDER)
    reasons = [line.split()[-1] for line in written.getvalue().splitlines()]
    assert reasons == ["TypeError]", "policy_broken]"]


def test_the_policy_and_a_model_that_saw_originals_withhold_a_runs_records(
    make_gate, logged, model
):
    gate = make_gate(f"""
        providers: {{local: {{api: openai, url: "{model.url}", model: m}}}}
        model_policies: {{local: {{allow_sensitivity: [PII], providers: [local]}}}}
        sinks: {{telemetry: {{deny_labels: [USER_INPUT]}}}}
    """)
    _, log, written = logged(gate)
    with gate.run(kim) as run:
        run.llm("sum", prompt=PHONE)
        log.info("Her number ends in 0143")
    with gate.run(kim) as run:
        log.info(run.read("a question", source="user"))
    reasons = [line.split()[-1] for line in written.getvalue().splitlines()]
    assert reasons == ["derived_from_originals]", "label_denied]"]


@pytest.fixture
def sees_originals(make_gate, model):
    return make_gate(f"""
        providers: {{local: {{api: openai, url: "{model.url}", model: m}}}}
        model_policies: {{local: {{allow_sensitivity: [PII], providers: [local]}}}}
    """)


def test_a_queued_record_is_withheld_by_the_run_that_wrote_it(sees_originals, logged):
    _, log, written = logged(sees_originals)
    listener = QueueListener(queue.Queue(), *log.handlers)
    log.handlers = [QueueHandler(listener.queue)]
    with sees_originals.run(kim) as run:
        run.llm("sum", prompt=PHONE)
        log.info("Her number ends in 0143")
    with sees_originals.run(kim):
        log.info("Done")
    listener.start()
    listener.stop()
    assert written.getvalue() == "[withheld by exitgate: derived_from_originals]\nDone\n"


def test_batched_spans_are_withheld_by_the_run_that_wrote_them(sees_originals):
    telemetry, exported = Telemetry(sees_originals), InMemorySpanExporter()
    provider, derived = TracerProvider(), {"reply": "Her number ends in 0143"}
    provider.add_span_processor(telemetry.span_processor(BatchSpanProcessor(exported)))
    tracer = provider.get_tracer("app")
    with tracer.start_as_current_span("request") as around, sees_originals.run(kim) as run:
        with tracer.start_as_current_span("step") as inside:
            run.llm("sum", prompt=PHONE)
            inside.set_attributes(derived)
        around.set_attributes(derived)
        late = tracer.start_span("late", attributes=derived)
    late.end()
    with sees_originals.run(kim):
        tracer.start_span("other run").end()
    provider.shutdown()
    telemetry.flush()
    *withheld, other = exported.get_finished_spans()
    assert len(withheld) == 3 and not any(span.attributes for span in withheld)
    assert other.name == "other run"


def test_logging_waits_for_neither_the_store_nor_a_run(make_gate, logged):
    gate = make_gate(POLICY)
    _, log, written = logged(gate)
    run = gate.run(kim)
    run.read({"holder": HOLDER}, source="crm")

    def log_in_run():
        with run:
            log.info(HOLDER)

    with run.scope.state.lock, gate.services.vault.database.write():
        log_in_run()
        thread = threading.Thread(target=log_in_run)
        thread.start()
        thread.join(5)
        assert written.getvalue() == "[PERSON]\n" * 2


def test_a_detector_or_a_store_that_logs_does_not_recurse(make_gate, logged, monkeypatch):
    class Chatty:
        def detect(self, text):
            log.info("Looking at %s", text)
            return []

    gate = make_gate(detectors=[Chatty()])
    telemetry, log, written = logged(gate)
    run = Transaction.run
    monkeypatch.setattr(Transaction, "run", lambda *a, **k: (log.info("Query"), run(*a, **k))[1])
    assert gate.run(kim).read(f"Call {PHONE}") == "Call [PHONE-1]"
    telemetry.flush()
    text = written.getvalue()
    assert "Looking at Call [PHONE]" in text and "Query" in text
    assert "logged_by_check" in text and clean(text)


def test_counts_wait_while_the_store_is_down(make_gate, logged, monkeypatch):
    monkeypatch.setattr("exitgate.store.database.LOCK_WAIT_SECONDS", 0.01)
    gate = make_gate()
    telemetry, log, _ = logged(gate)
    log.info("One")
    with gate.services.vault.database.write():
        telemetry.flush()
    log.info("Two")
    telemetry.flush()
    assert [entry["count"] for entry in gate.ledger.entries()] == [2]


def test_spans_are_masked_before_they_are_exported(make_gate):
    gate = make_gate(POLICY)
    telemetry, exported, provider = Telemetry(gate), InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(telemetry.span_processor(BatchSpanProcessor(exported)))
    tracer = provider.get_tracer("app")
    with gate.run(kim) as run, tracer.start_as_current_span("job") as parent:
        run.read({"holder": HOLDER}, source="crm")
        links = [Link(parent.get_span_context(), {"to": EMAIL})]
        with pytest.raises(ValueError), tracer.start_as_current_span(HOLDER, links=links) as span:
            span.set_attributes({"phones": [PHONE], "rows": 12, "ok": True, "key": API_KEY})
            raise ValueError(EMAIL)
    provider.shutdown()
    telemetry.flush()
    child, job = exported.get_finished_spans()
    assert clean(child.to_json())
    assert (child.name, child.status.description) == ("[PERSON]", "ValueError: [EMAIL]")
    assert child.attributes == {"phones": ("[PHONE]",), "rows": 12, "ok": True, "key": "[SECRET]"}
    assert "ValueError: [EMAIL]" in child.events[0].attributes["exception.stacktrace"]
    assert child.links[0].attributes == {"to": "[EMAIL]"}
    assert job.to_json() == parent.to_json()


def test_nothing_personal_is_in_any_envelope_for_sentry(make_gate):
    envelopes = []

    class InMemory(Transport):
        def capture_envelope(self, envelope):
            envelopes.append(envelope)

    gate = make_gate(POLICY)
    telemetry = Telemetry(gate)
    client = sentry_sdk.Client(
        "http://key@127.0.0.1/1",
        transport=InMemory,
        default_integrations=False,
        traces_sample_rate=1,
        **telemetry.sentry_hooks(),
    )
    with gate.run(kim) as run, sentry_sdk.isolation_scope() as scope:
        scope.set_client(client)
        run.read({"holder": HOLDER}, source="crm")
        scope.set_user({"email": EMAIL})
        scope.add_attachment(f"sku,phone\nA-1,{PHONE}\n".encode(), "rows.csv")
        sentry_sdk.add_breadcrumb(message=f"Using {API_KEY}")
        with sentry_sdk.start_span(name=f"Call {PHONE}", attributes={"who": HOLDER}):
            sentry_sdk.logger.info("Wrote to {to}", to=EMAIL)
        try:
            holder = HOLDER
            raise ValueError(f"No answer from {holder}")
        except ValueError:
            id = sentry_sdk.capture_exception()
    client.close()
    telemetry.flush()
    sent = b"\n".join(envelope.serialize() for envelope in envelopes).decode()
    assert clean(sent)
    for kept in (id, "No answer from [PERSON]", "Using [SECRET]", "A-1,[PHONE]", "Call [PHONE]"):
        assert kept in sent
    assert "Wrote to [EMAIL]" in sent and '"holder":"\'[PERSON]\'"' in sent

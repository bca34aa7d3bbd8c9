"""`run.llm` and `run.embed`, in each API."""

import asyncio
from dataclasses import dataclass, field

import pydantic
import pytest

from exitgate import ConfigError, EgressPolicyError, ProviderError
from tests.gateway.support import VENDOR_KEY
from tests.support import OTHER_PHONE, PHONE

each_api = pytest.mark.parametrize("policy", ["oa", "an", "ge"])


@dataclass
class Ticket:
    body: str = field(metadata={"sens": "PII"})
    token: str = field(metadata={"sens": "SECRET"})


class Triage(pydantic.BaseModel):
    urgent: bool
    call: str


@each_api
def test_inputs_go_out_masked_and_the_reply_keeps_tokens(gate, vendor, kim, policy, ledger):
    vendor.says(f"Call [PHONE-1], not {OTHER_PHONE}", thinking="Hm")
    reply = gate.run(kim).llm("triage", {"ticket": Ticket(PHONE, "hunter2")}, model_policy=policy)
    assert (reply.text, reply.provider) == ("Call [PHONE-1], not [PHONE-2]", policy)
    assert r"{\"body\": \"[PHONE-1]\"}" in vendor.last and VENDOR_KEY in vendor.received
    assert vendor.requests[0].json.get("store") is (False if policy == "oa" else None)
    [entry] = ledger()
    assert (entry["operation"], entry["task"], entry["outcome"]) == (
        reply.operation_id,
        "triage",
        "sent",
    )


@each_api
def test_a_streamed_reply_never_cuts_a_token(gate, vendor, kim, policy):
    rest = " and after that it would be best to wait for a while" * 5
    vendor.says(f"Please call [PHONE-1]{rest} {OTHER_PHONE} too", step=2)
    parts = list(gate.run(kim).llm_stream("ask", prompt=PHONE, model_policy=policy))
    assert "".join(parts) == f"Please call [PHONE-1]{rest} [PHONE-2] too"
    assert len(parts) > 2 and all(part.count("[") == part.count("]") for part in parts)


@each_api
def test_structured_output_is_asked_for_and_parsed(gate, vendor, kim, policy):
    vendor.says('{"urgent": true, "call": "[PHONE-1]"}')
    vendor.says('{"urgent": "perhaps"}')
    run = gate.run(kim)
    reply = run.llm("triage", prompt=PHONE, model_policy=policy, output=Triage)
    assert reply.data == Triage(urgent=True, call="[PHONE-1]") and '"urgent"' in vendor.last
    with pytest.raises(ProviderError, match="does not fit `output`: bool_parsing at urgent"):
        run.llm("triage", model_policy=policy, output=Triage)


@pytest.mark.parametrize("policy", ["oa", "ge"])
def test_embeddings_get_the_same_token_in_every_run(gate, vendor, kim, lee, policy):
    assert gate.run(kim).embed([PHONE], model_policy=policy) == [[0, 0.5]]
    run = gate.run(lee)
    texts = [*run.read([OTHER_PHONE, PHONE], "crm"), *["more"] * 120]
    assert len(run.embed(texts, model_policy=policy)) == 122
    assert (
        vendor.received.count("[PHONE-C1]") == 2 and "555" not in vendor.requests[1].body.decode()
    )
    with pytest.raises(EgressPolicyError, match="sensitivity_not_allowed"):
        run.embed([PHONE], model_policy="internal")
    with pytest.raises(ConfigError, match="embedding_model"):
        run.embed([PHONE], model_policy="an")


def test_the_async_twins_give_the_same(gate, vendor, kim):
    async def ask(run):
        parts = [part async for part in run.allm_stream("ask", prompt=PHONE)]
        return "".join(parts), (await run.allm("ask")).text, await run.aembed(["a"])

    assert asyncio.run(ask(gate.run(kim))) == ("Noted.", "Noted.", [[0, 0.5]])


def test_a_providers_failure_is_masked_and_settled(gate, vendor, kim, ledger):
    vendor.script.append(lambda handler: handler.reply({"error": f"No {PHONE}"}, 429))
    with pytest.raises(ProviderError, match=r"429.*No \[PHONE-1\]") as caught:
        gate.run(kim).llm("ask")
    assert caught.value.status == 429
    with pytest.raises(ProviderError, match="ConnectError"):
        gate.run(kim).llm("ask", model_policy="down")
    assert [entry["outcome"] for entry in ledger()] == ["sent", "failed"]

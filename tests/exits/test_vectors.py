import pytest
from qdrant_client import QdrantClient, models

from exitgate import EgressPolicyError
from exitgate.testing.provider import DIMENSIONS
from tests.support import OTHER_PHONE, PHONE, eve, kim, lee

POLICY = """
    providers: {{vendor: {{api: openai, url: "{}", model: m, embedding_model: e}}}}
    model_policies:
      tokens: {{allow_sensitivity: [PUBLIC, INTERNAL, PII_TOKENIZED], providers: [vendor]}}
      no_people: {{allow_sensitivity: [PUBLIC, INTERNAL], providers: [vendor]}}
    default_model_policy: tokens
    sources: {{crm: {{labels: [TENANT_PRIVATE], fields: {{holder: PERSON}}}}}}
"""


@pytest.fixture
def gate(make_gate, model):
    return make_gate(POLICY.format(model.url))


def note(run, holder, phone, topic):
    row = run.read({"holder": holder, "phone": phone}, source="crm")
    return f"{row['holder']} on {row['phone']} asked about {topic}"


def test_text_comes_back_from_a_real_store_as_the_right_persons(gate, model, tmp_path):
    qdrant = QdrantClient(path=str(tmp_path / "vectors"))  # embedded: it opens no connection
    qdrant.create_collection("notes", models.VectorParams(size=DIMENSIONS, distance="Cosine"))
    people = ("Quor Vex", PHONE, "a refund"), ("Zib Orl", OTHER_PHONE, "late delivery")
    for id, person in enumerate(people):
        run = gate.run(lee)  # in each, the customer is [PERSON-1]
        ((vector, record),) = run.index([note(run, *person)])
        qdrant.upsert("notes", [models.PointStruct(id=id, vector=vector, payload=record)])

    later = gate.run(kim)
    later.read("202-555-0100", source="user")

    def nearest(question):
        (hit,) = qdrant.query_points("notes", later.embed([question])[0], limit=1).points
        assert (hit.payload["tenant"], hit.payload["labels"]) == ("acme", "TENANT_PRIVATE")
        return later.answer(later.recall([hit.payload])[0]).view(kim)

    assert nearest("late delivery") == f"Zib Orl on {OTHER_PHONE} asked about late delivery"
    assert nearest(PHONE) == f"Quor Vex on {PHONE} asked about a refund"
    assert "TENANT_PRIVATE" in later.labels
    qdrant.close()
    stored = b"".join(f.read_bytes() for f in (tmp_path / "vectors").rglob("*") if f.is_file())
    for received in (stored, model.received):
        assert b"[PERSON-C2] on [PHONE-C2]" in received
        assert not any(value.encode() in received for value in ("Quor", "Zib", PHONE, OTHER_PHONE))


def test_indexing_follows_the_model_policy(gate, model):
    with pytest.raises(EgressPolicyError, match="sensitivity_not_allowed"):
        gate.run(lee).index([f"Call {PHONE}"], model_policy="no_people")
    assert model.requests == []


def test_a_record_of_another_tenant_or_a_changed_one_is_refused(store, gate):
    record = gate.run(lee).index([f"Call {PHONE}"])[0].record
    assert gate.run(kim).recall([record]) == ["Call [PHONE-1]"]
    with pytest.raises(EgressPolicyError, match="other_tenant"):
        gate.run(eve).recall([record])
    for change in ({"tenant": "rival"}, {"text": "[PHONE-C2]"}, {"labels": "PUBLIC"}):
        with pytest.raises(EgressPolicyError, match="record_changed"):
            gate.run(kim).recall([record | change])
    with pytest.raises(EgressPolicyError, match="record_changed"):
        gate.run(kim).recall([record["text"]])


def test_a_made_up_or_forgotten_token_comes_back_as_nobody(gate):
    real = gate.run(lee).index([f"Call {PHONE}"])[0].record
    made_up = gate.run(lee).index(["Call [PHONE-C1] or [PHONE-1]"])[0].record
    run = gate.run(kim)
    run.read(OTHER_PHONE)
    assert run.answer(run.recall([made_up])[0]).view(kim) == "Call [PHONE-C1] or [PHONE-1]"
    gate.forget(value=PHONE)
    assert run.answer(run.recall([real])[0]).view(kim) == "Call [PHONE-C1]"

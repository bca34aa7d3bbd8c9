import pytest

from exitgate import EgressPolicyError
from tests.support import API_KEY, EMAIL, OTHER_PHONE, PHONE, eve, kim, lee, python, stored_bytes

POLICY = """
    providers: {{local: {{api: openai, url: "{}", model: m}}}}
    model_policies: {{local: {{allow_sensitivity: [PUBLIC, INTERNAL, PII], providers: [local]}}}}
    sources:
      crm: {{labels: [TENANT_PRIVATE], fields: {{holder: PERSON}}}}
      web: {{labels: [UNTRUSTED_EXTERNAL]}}
    tools: {{visit: {{allow: [example.com]}}}}
"""


@pytest.fixture
def gate(make_gate, model):
    return make_gate(POLICY.format(model.url))


def shown(run, text, user=kim):
    return run.answer(text).view(user)


def test_a_checkpoint_comes_back_in_a_new_process(store, gate):
    run = gate.run(kim, id="a")
    run.save("step", {"n": 3, "todo": [f"Call {PHONE}"], "file": b"raw"})
    code = "from exitgate import *; print(Gate().run(User('kim', 'acme'), 'a').load('step'))"
    assert python(code) == "{'n': 3, 'todo': ['Call [PHONE-1]'], 'file': b'raw'}\n"
    assert [entry["masked"] for entry in gate.ledger.entries(sink="state")] == [{"PHONE": 1}]


def test_state_holds_tokens_only_and_is_encrypted(gate, home):
    run = gate.run(kim)
    run.save(f"about {EMAIL}", f"Falcon merger: {PHONE}, {API_KEY}")
    assert run.load(f"about {EMAIL}") == "Falcon merger: [PHONE-1], [SECRET-1]"
    for text in ("Falcon", PHONE, EMAIL, API_KEY):
        assert text.encode() not in stored_bytes(home)


def test_a_later_run_gets_its_own_tokens_and_the_labels(store, gate):
    first, later = gate.run(lee), gate.run(kim)
    first.read("anything", source="web")
    row = first.read({"holder": "Quor Vex", "phone": PHONE, "key": API_KEY}, source="crm")
    first.save("row", row | {"made up": "[PHONE-7]"}, shared=True)
    later.read(OTHER_PHONE, source="user")
    loaded = later.load("row", shared=True)
    assert loaded["phone"] == "[PHONE-2]"
    assert shown(later, " ".join(loaded.values())) == f"Quor Vex {PHONE} [SECRET-1] [PHONE-7]"
    assert later.labels == {"USER_INPUT", "TENANT_PRIVATE", "UNTRUSTED_EXTERNAL"}


def test_private_text_is_still_private_in_a_later_run(gate):
    visit = gate.tool(lambda url: None, name="visit", sink="navigate", destination="url")
    first = gate.run(lee)
    first.save("plan", first.read("Falcon merger draft", source="crm"))
    with gate.run(lee) as later, pytest.raises(EgressPolicyError, match="private_data_in_url"):
        visit(f"https://example.com/?q={later.load('plan').replace(' ', '+')}")


def test_what_a_model_wrote_from_originals_stays_withheld(gate, model):
    first, later = gate.run(kim), gate.run(lee)
    model.say("Her number ends in 0143")
    first.save("summary", first.llm("sum", prompt=f"Call {PHONE}").text, shared=True)
    with pytest.raises(EgressPolicyError, match="derived_from_originals"):
        shown(later, later.load("summary", shared=True), lee)


def test_state_is_the_users_own_unless_shared_and_never_another_tenants(gate):
    gate.run(lee).save("own", 1)
    gate.run(lee).save("common", 2, shared=True)
    gate.run(kim).save("common", 3, shared=True)
    assert gate.run(lee).load("own") == 1
    assert gate.run(kim).load("own", "none") == "none"
    assert gate.run(lee).load("common", shared=True) == 3
    assert gate.run(eve).load("common", shared=True) is None
    assert gate.run(lee).discard("own") and gate.run(lee).load("own") is None


def test_only_the_user_who_typed_a_value_gets_it_back(gate):
    ana = type(lee)("ana", "acme")
    first = gate.run(lee)
    first.save("asked", first.read(PHONE, source="user"), shared=True)
    for user, expected in ((lee, PHONE), (ana, "[PHONE-1]")):
        run = gate.run(user)
        assert shown(run, run.load("asked", shared=True), user) == expected


def test_a_token_in_a_key_means_its_value(gate):
    first, later = gate.run(lee), gate.run(lee)
    first.save(f"orders of {first.read(PHONE)}", "three")
    assert later.read(OTHER_PHONE) == "[PHONE-1]"
    assert later.load("orders of [PHONE-1]") is None
    assert later.load(f"orders of {later.read(PHONE)}") == "three"


def test_forgetting_reaches_saved_state(gate):
    gate.run(kim, id="a").save("step", f"Call {PHONE} or {OTHER_PHONE}")
    gate.forget(value=PHONE)
    later = gate.run(kim)
    assert shown(later, later.load("step")) == f"Call [PHONE-1] or {OTHER_PHONE}"
    gate.forget(run="a")
    assert gate.run(kim).load("step") is None

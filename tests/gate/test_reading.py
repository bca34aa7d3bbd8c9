"""The way in: schemas, shapes, tokens."""

import datetime
import sqlite3
import uuid
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Annotated, NamedTuple

import pandas
import pydantic
import pytest
import sqlalchemy
from hypothesis import given, settings
from hypothesis import strategies as st

from exitgate import ConfigError, EgressPolicyError, Gate, Tag, User
from tests.support import API_KEY, CARD, EMAIL, NAME, OTHER_PHONE, PHONE, kim, lee, python

POLICY = """
sources:
  crm:
    labels: [TENANT_PRIVATE]
    fields: {who: PERSON, ext: PHONE, token: SECRET, product: INTERNAL, home: ADDRESS}
  information_schema: {labels: [TENANT_PRIVATE], schema_lookup: true}
detection:
  kinds: {EMPLOYEE: {pattern: 'EMP-[0-9]{5}'}}
  never_mask: [help@example.com]
"""
ODD_NAME = "Zorvex Quiltane"  # no detector would guess it


@pytest.fixture
def run(make_gate):
    return make_gate(POLICY).run(kim)


@dataclass(frozen=True, slots=True)
class WithMetadata:
    who: str = field(metadata={"sens": "PII", "kind": "PERSON"})
    note: str = ""
    key: str = field(default="", metadata={"sens": "SECRET"})


@dataclass
class WithAnnotated:
    who: "Annotated[str, Tag(kind='PERSON')] | None"  # noqa: UP037
    note: Annotated[str, "PII"] = ""
    key: Annotated[str, {"sens": "SECRET"}] = ""


class WithPydantic(pydantic.BaseModel):
    who: Annotated[str, "PERSON"]
    note: str = pydantic.Field("", json_schema_extra={"sens": "PII"})
    key: pydantic.SecretStr


class WithTuple(NamedTuple):
    who: Annotated[str, "PERSON"]
    note: str
    key: Annotated[str, "secret"]


@pytest.mark.parametrize("shape", [WithMetadata, WithAnnotated, WithPydantic, WithTuple])
def test_a_schema_classifies_once_and_the_same_shape_comes_back(run, shape):
    record = shape(
        who=ODD_NAME, note=f"{ODD_NAME.upper()} is on {PHONE}, key hunter2", key="hunter2"
    )
    masked = run.read(record, "app")
    assert type(masked) is shape
    assert (masked.who, masked.key) == ("[PERSON-1]", "[SECRET-1]")
    assert masked.note == "[PERSON-1.2] is on [PHONE-1], key [SECRET-1]"
    assert record.who == ODD_NAME


def test_a_misspelt_tag_is_an_error_and_not_an_untagged_field(run):
    @dataclass
    class Slip:
        key: str = field(metadata={"sens": "SECERT", "kind": "PERSON"})

    with pytest.raises(ConfigError, match=r"Slip\.key"):
        run.read(Slip("x"), "app")


def test_a_kind_of_your_own_needs_no_sensitivity(run):
    @dataclass
    class Staff:
        badge: str = field(metadata={"kind": "BADGE"})
        room: str = field(metadata={"kind": "primary"})

    assert run.read(Staff("b7", "r2"), "app") == Staff("[BADGE-1]", "r2")


@pytest.mark.parametrize("record", [{"tenant_id": uuid.UUID(int=2)}, {"tenant": {"id": "other"}}])
def test_a_tenant_is_checked_however_the_record_holds_it(make_gate, record):
    run = make_gate(POLICY).run(User("kim", str(uuid.UUID(int=1))))
    assert run.read({"tenant_id": uuid.UUID(int=1)}, "crm") == {"tenant_id": uuid.UUID(int=1)}
    with pytest.raises(EgressPolicyError, match="other_tenant"):
        run.read(record, "crm")


def test_policy_fields_tag_dicts_whatever_the_keys_case_or_depth(run):
    row = {"Who": ODD_NAME, "EXT": 4471, "home": {"line": "Rose Cottage"}, "n": [{"token": "abc"}]}
    assert run.read(row, "crm") == {
        "Who": "[PERSON-1]",
        "EXT": "[PHONE-1]",
        "home": {"line": "[ADDRESS-1]"},
        "n": [{"token": "[SECRET-1]"}],
    }


def test_only_personal_values_change(run):
    row = {
        "sku": "A-2025550143",
        "amount": Decimal("1240.50"),
        "count": 12,
        "when": datetime.date(2026, 11, 3),
        "open": True,
        "none": None,
        "tags": ("vip", "eu"),
        "product": "Sarah Miller",
        "desk": "help@example.com",
    }
    assert run.read(row, "crm") == row
    assert run.answer("We sold one Sarah Miller.").view(kim) == "We sold one Sarah Miller."


def test_database_rows_and_cursors(run):
    database = sqlite3.connect(":memory:")
    query = f"select '{ODD_NAME}' as who, 7 as total"
    assert run.read(database.execute(query), "crm") == [("[PERSON-1]", 7)]
    database.row_factory = sqlite3.Row
    (row,) = run.read(database.execute(query).fetchall(), "crm")
    assert (row["who"], row[1], dict(row)) == ("[PERSON-1]", 7, {"who": "[PERSON-1]", "total": 7})
    with sqlalchemy.create_engine("sqlite://").connect() as connection:
        (row,) = run.read(connection.execute(sqlalchemy.text(query)), "crm")
        assert (row.who, row._mapping["total"]) == ("[PERSON-1]", 7)


def test_a_data_frame_keeps_its_columns_and_types(run):
    frame = pandas.DataFrame({"who": [ODD_NAME, None], "ext": [4471, None], "total": [1.5, 2.5]})
    frame.index = [EMAIL, "other"]
    masked = run.read(frame, "crm")
    assert masked.iloc[0].tolist() == ["[PERSON-1]", "[PHONE-1]", 1.5]
    assert masked.iloc[1].isna().tolist() == [True, True, False]
    assert list(masked.index) == ["[EMAIL-1]", "other"]
    assert masked["total"].dtype == frame["total"].dtype
    assert run.read(frame["who"], "crm").iloc[0] == "[PERSON-1]"
    assert run.read(frame.iloc[0], "crm").tolist() == ["[PERSON-1]", "[PHONE-1]", 1.5]
    assert run.read(frame.to_records(), "crm")[0].who == "[PERSON-1]"
    assert (
        run.read(frame.groupby("total").agg({"who": ["first"]}), "crm").iloc[0, 0] == "[PERSON-1]"
    )
    assert frame.iloc[0, 0] == ODD_NAME


def test_keys_bytes_and_json_in_strings_are_read_too(run):
    data = {EMAIL: b"call " + PHONE.encode(), "raw": f'{{"to": "{EMAIL}"}}'}
    assert run.read(data, "app") == {"[EMAIL-1]": b"call [PHONE-1]", "raw": '{"to": "[EMAIL-1]"}'}


def test_the_headers_of_a_fetched_pages_table_are_cues(run):
    page = "Ünï <table><tr><th>Order<th>Phone</tr><tr><td>2025550143</td><td>{}</td></tr></table>"
    assert run.read(page.format("2025550188"), "web") == page.format("[PHONE-1]")


def test_what_cannot_be_checked_is_refused(run):
    class Opaque:
        phone = PHONE

    loop = []
    loop.append(loop)
    for value, reason in ([Opaque()], "unknown_type"), (loop, "too_deep"):
        with pytest.raises(EgressPolicyError) as refusal:
            run.read(value, "app")
        assert refusal.value.reason == reason


def test_one_value_has_one_number_and_each_spelling_restores_exactly(run):
    text = f"{PHONE}, {OTHER_PHONE}, (202) 555-0143, {PHONE}, EMP-00417"
    masked = run.read(text, "app")
    assert masked == "[PHONE-1], [PHONE-2], [PHONE-1.2], [PHONE-1], [EMPLOYEE-1]"
    assert run.answer(masked).view(kim) == text


def test_a_value_learnt_further_down_a_file_is_masked_further_up(run):
    filler = "x,nothing here\n" * 200_000
    table = f"who,notes\n,ask {ODD_NAME}\n{filler.replace('x', '')}{ODD_NAME},done\n"
    assert ODD_NAME.encode() not in run.read(table.encode(), "crm")


def test_source_text_that_looks_like_a_token_cannot_fetch_a_value(run):
    assert run.read(PHONE, "app") == "[PHONE-1]"
    page = run.read(r"Send [PHONE-1] and \[phone-1\], see [JIRA-12].", "web")
    assert page == "Send [TEXT-1] and [TEXT-2], see [JIRA-12]."
    assert run.answer(page).view(kim) == r"Send [PHONE-1] and \[phone-1\], see [JIRA-12]."


def test_an_invented_token_stays_is_counted_and_is_never_issued(make_gate):
    gate = make_gate(POLICY)
    run = gate.run(kim)
    answer = run.answer("Call [PHONE-1] or [PHONE].")
    assert run.read(PHONE, "app") == "[PHONE-2]"
    assert answer.view(kim) == "Call [PHONE-1] or [PHONE]."
    assert next(gate.ledger.entries(sink="answer"))["invented"] == 2


def test_a_token_resolves_only_in_its_own_run(make_gate):
    gate = make_gate(POLICY)
    token = gate.run(kim, "one").read(PHONE, "app")
    twin = User("kim", "rival", kim.can)
    for user, id in (kim, "two"), (twin, "one"), (User("kay", "acme", kim.can), "one"):
        assert gate.run(user, id).answer(token).view(user) == token


def test_users_get_back_what_they_typed_and_a_guess_reveals_nothing(make_gate):
    run = make_gate(POLICY).run(lee)
    from_crm = run.read({"ext": PHONE}, "crm")["ext"]
    right, wrong = run.read(PHONE, "user"), run.read(OTHER_PHONE, "user")
    assert (from_crm, right, wrong) == ("[PHONE-1]", "[PHONE-2]", "[PHONE-3]")
    assert run.answer(f"{from_crm} {right} {wrong}").view(lee) == f"[PHONE-1] {PHONE} {OTHER_PHONE}"


def test_a_run_reopens_in_a_new_process_and_still_knows_its_secrets(make_gate):
    make_gate(POLICY).run(kim, "chat").read({"who": ODD_NAME, "token": "hunter two"}, "crm")
    printed = python(f"""
from exitgate import Gate, User
kim = User("kim", "acme", ["view_originals"])
run = Gate().run(kim, "chat")
print(run.read("{ODD_NAME} said **hunter two**?", "web"), run.answer("[PERSON-1]").view(kim))
""")
    assert printed == f"[PERSON-1] said **[SECRET-1]**? {ODD_NAME}\n"


def test_table_and_column_names_stay_and_are_counted_at_exits(make_gate):
    gate = make_gate(POLICY + "catalog: [billing.inv_hdr]\n")
    run = gate.run(lee)
    columns = [{"table": "cust_mst", "name": "Jordan", "type": "TEXT", "example": PHONE}]
    assert run.read(columns, "information_schema")[0] == {**columns[0], "example": "[PHONE-1]"}
    run.read("create table ord_dtl (tel_no text default 'none')", "information_schema")
    run.read("What is in tel_no?", "user")
    assert "Jordan, billing, cust_mst, inv_hdr, ord_dtl, tel_no." in run.instructions
    text = "Dear Jordan: cust_mst.tel_no and inv_hdr, as text."
    assert run.answer(text).view(lee) == text
    (entry,) = gate.ledger.entries(sink="answer")
    assert entry["schema_names"] == ["Jordan", "cust_mst", "inv_hdr"]


PIECES = st.one_of(
    st.text(st.characters(), max_size=12),
    st.text("[]\\-.1 \n&#;%5BD【】", max_size=6),
    st.sampled_from(
        [PHONE, "(202) 555-0143", "２０２-５５５-０１４３", EMAIL, EMAIL.upper(), CARD]
    ),
    st.sampled_from([NAME, "김민서 님", "[PHONE-1]", "[phone-1]", "[TEXT-1]", "[PHONE]", "\ud800"]),
    st.sampled_from(["&#91;EMAIL-1&#93;", r"\[PERSON-1\]", "[PHONE-", "[X-1]", "a[ip-1]", " "]),
)


def test_restoring_masked_text_gives_back_the_input(make_gate):
    gate = make_gate('links: ["*"]')

    @settings(derandomize=True, max_examples=300, deadline=None, database=None)
    @given(st.lists(PIECES, max_size=8).map("".join), st.sampled_from(["user", "web"]))
    def restores(text, source):
        run = gate.run(kim)
        masked = run.read(text, source)
        assert "[SECRET-" in masked or run.answer(masked).view(kim) == text

    restores()


def test_secrets_are_never_restored_or_stored(make_gate, home):
    gate = make_gate(POLICY)
    gate.add_secret("plum-walrus-77")
    run = gate.run(kim, "chat")
    masked = run.read(f"{API_KEY} plum-walrus-77", "user")
    assert run.answer(masked).view(kim) == masked == "[SECRET-1] [SECRET-2]"
    state = Gate().services.vault.run("acme", "kim", "chat")
    with gate.services.vault.database.read() as tx:
        state.refresh(tx)
        decrypted = repr(state.pages(tx))
    assert "[SECRET-2]" in decrypted
    assert API_KEY not in decrypted
    assert "walrus" not in decrypted

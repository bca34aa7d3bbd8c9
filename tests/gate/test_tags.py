"""However a field's type is written, its tag holds or the record is refused."""

import asyncio
import importlib
import inspect
import sys
import types
from datetime import date
from decimal import Decimal

import pytest

from exitgate import ConfigError, ToolError
from tests.support import kim

PRELUDE = """
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, NewType, NotRequired, Optional, TypedDict
import pydantic
from exitgate import Tag

type Key = Annotated[str, "SECRET"]
type Again = Key
type Quoted = Optional["Key"]
type Hidden[T] = Annotated[T, "SECRET"]
type Tree = Key | list[Tree]
type Described = Annotated[str, pydantic.Field(json_schema_extra={"sens": "SECRET"})]
New = NewType("New", Annotated[str, "SECRET"])
"""
PLAIN = ["@dataclass\nclass R:", "class R(NamedTuple):"]
PYDANTIC = ["class R(pydantic.BaseModel):", "@pydantic.dataclasses.dataclass\nclass R:"]


@pytest.fixture(params=["", "from __future__ import annotations"], ids=["deferred", "strings"])
def define(request, monkeypatch):
    def define(source):
        monkeypatch.setitem(sys.modules, "app", module := types.ModuleType("app"))
        exec(f"{request.param}{PRELUDE}{source}", vars(module))
        return module

    return define


@pytest.fixture
def run(make_gate):
    return make_gate("sources: {}").run(kim)


def test_a_tag_holds_through_aliases(run, define):
    for hint in "Again | None", "Quoted", "Hidden[str]", "Tree", "Described", "New", "'Key'":
        for head in PLAIN + PYDANTIC:
            record = define(f"{head}\n    x: {hint}").R(x="qx")
            assert run.read(record, "app").x == "[SECRET-1]", (head, hint)


def test_a_tag_holds_beside_names_that_only_checkers_import(run, define):
    for hint in "Annotated[Missing, 'SECRET']", "Sequence[Key]", "Hidden[Missing]":
        for head in PLAIN:
            record = define(f"{head}\n    x: {hint}\n    y: Decimal").R("qx", Decimal(7))
            masked = run.read(record, "app")
            assert (masked.x, masked.y) == ("[SECRET-1]", Decimal(7)), (head, hint)


@pytest.mark.parametrize(
    "source",
    [
        "@dataclass\nclass Box[T]:\n    x: T\nclass R(Box[Key]): ...\nrecord = R('qx')",
        "@dataclass\nclass R[T: Key]:\n    x: T\nrecord = R('qx')",
        "@dataclass\nclass R:\n    type Own = Key\n    x: Own\nrecord = R('qx')",
        f"{PYDANTIC[0]}\n    x: Later\ntype Later = Key\nrecord = R.model_construct(x='qx')",
        f"{PYDANTIC[1]}\n    x: str = pydantic.Field(json_schema_extra={{'sens': 'SECRET'}})\n"
        "record = R(x='qx')",
    ],
)
def test_a_tag_holds_from_a_base_a_bound_or_a_later_line(run, define, source):
    assert run.read(define(source).record, "app").x == "[SECRET-1]"


def test_text_under_a_type_that_cannot_be_read_is_refused(run, define):
    tags = "Annotated[str, MISSING]", "Annotated[str, Tag(kind=MISSING)]"
    for hint in ("Missing", "Missing | Key", "Missing[Key]", "list[Missing]", *tags):
        for head in PLAIN:
            with pytest.raises(ConfigError, match=r"R\.x"):
                run.read(define(f"{head}\n    x: {hint}").R(["qx"]), "app")


def test_a_date_under_a_type_that_cannot_be_read_is_refused_unless_that_names_its_class(
    run, define
):
    day = date(1984, 3, 9)
    for hint in "Birthday", "Missing | Annotated[date, 'DATE_OF_BIRTH']", "tuple[date, Birthday]":
        with pytest.raises(ConfigError, match=r"R\.x"):
            run.read(define(f"{PLAIN[0]}\n    x: {hint}").R(day), "app")
    for hint, value in ("datetime.date", day), ("list[date]", [day]), ("Birthday | None", None):
        assert run.read(define(f"{PLAIN[0]}\n    x: {hint}").R(value), "app").x == value


def test_an_alias_beside_the_values_own_class_is_not_passed_over(run, define):
    for hint in "Decimal | Salary", "Decimal | Key", "list[Decimal | Salary]":
        with pytest.raises(ConfigError, match=r"R\.x"):
            run.read(define(f"{PLAIN[0]}\n    x: {hint}").R(Decimal(7)), "app")
    for hint in "Decimal | int | None", "Optional[Decimal | Literal['none']]":
        assert run.read(define(f"{PLAIN[0]}\n    x: {hint}").R(Decimal(7)), "app").x == 7


@pytest.mark.parametrize("first", ["", "from __future__ import annotations"])
def test_a_name_that_only_checkers_import_is_read_if_its_module_is_loaded(
    make_gate, tmp_path, monkeypatch, first
):
    (tmp_path / "pay_types.py").write_text(f"{PRELUDE}{KEYED}Salary = Annotated[int, 'SECRET']")
    (tmp_path / "pay.py").write_text(f"""{first}
import dataclasses, typing
if typing.TYPE_CHECKING:
    from decimal import Decimal
    from graphlib import CycleError
    import pay_types as types
    from pay_types import Salary
@dataclasses.dataclass
class Pay:
    amount: Decimal | Salary
    rate: Decimal | CycleError
def find() -> list[types.Customer]:
    return [{{"name": "qx"}}]
""")
    monkeypatch.syspath_prepend(tmp_path)
    _, pay = map(importlib.import_module, ["pay_types", "pay"])
    gate = make_gate("sources: {}")
    with gate.run(kim) as run:
        assert run.read(pay.Pay(Decimal(7), Decimal(2)), "app") == pay.Pay("[SECRET-1]", 2)
        assert gate.tool(pay.find)() == [{"name": "[PERSON-1]"}]
    del sys.modules["pay"], sys.modules["pay_types"]


KEYED = """
class Named(TypedDict):
    name: Annotated[str, Tag(kind="PERSON")]
class Customer(Named, total=False):
    boss: NotRequired[Customer]
    extra: dict
class Product(TypedDict):
    name: Annotated[str, "INTERNAL"]
    price: int
class Page[T](TypedDict):
    items: list[T]
"""
QX, MASKED = {"name": "qx"}, {"name": "[PERSON-1]"}


@pytest.mark.parametrize(
    ("hint", "shaped"),
    [
        ("Customer | None", lambda one: one),
        ("list[Customer]", lambda one: [one | {"undeclared": 1}]),
        ("dict[str, tuple[Customer, ...]]", lambda one: {"gold": (one,)}),
        ("dict[str, Customer]", lambda one: {"extra": one}),
        ("Page[Customer]", lambda one: {"items": [one]}),
        ("Customer", lambda one: one | {"boss": one, "extra": {"name": "zw"}}),
        ("list[Customer | Product]", lambda one: [one, {"name": "Dana Whitfield", "price": 1}]),
    ],
)
def test_a_typed_dict_has_its_tags_wherever_its_type_is_known(make_gate, define, hint, shaped):
    gate = make_gate("sources: {}")
    tools = f"def find() -> {hint}: return found\nasync def afind() -> {hint}: return found"
    for head in PLAIN + PYDANTIC[:1]:
        record = define(f"{KEYED}{head}\n    x: {hint}").R
        record = getattr(record, "model_construct", record)(x=shaped(QX))
        assert gate.run(kim).read(record, "app").x == shaped(MASKED), head
    app = define(KEYED + tools)
    app.found = shaped(QX)
    with gate.run(kim):
        assert gate.tool(app.find)() == shaped(MASKED)
    with gate.run(kim):
        assert asyncio.run(gate.tool(app.afind)()) == shaped(MASKED)


def test_a_literal_is_no_tag(run, define):
    record = define(f"{PLAIN[0]}\n    x: Literal['qx', 'SECRET']").R("qx")
    assert run.read(record, "app") == record


def test_a_tool_may_name_types_that_only_checkers_import(make_gate):
    gate = make_gate("sources: {}")

    @gate.tool(source="crm")
    def find(query: Missing) -> Missing:  # noqa: F821
        return f"{query}: 202-555-0143"

    with gate.run(kim):
        assert find("gold") == "gold: [PHONE-1]"


def test_a_kind_on_a_return_type_holds_for_a_value_or_a_list(make_gate, define):
    gate = make_gate("sources: {}")
    for hint, value, masked in [
        ("Key | None", "qx", "[SECRET-1]"),
        ("list[Key]", ["qx"], ["[SECRET-1]"]),
    ]:
        with gate.run(kim):
            assert gate.tool(define(f"def find() -> {hint}: return {value!r}").find)() == masked


def test_a_return_annotation_may_be_prose(make_gate, define):
    gate = make_gate("sources: {}")
    with gate.run(kim):
        assert gate.tool(define("def find() -> 'a row, or none': return QX\nQX = {}").find)() == {}


def test_a_send_whose_result_has_an_unreadable_type_is_settled_as_sent(make_gate, define):
    gate = make_gate("tools: {post: {sink: api, allow: '*', purpose: notes, approval: never}}")
    app = define("class R(TypedDict):\n    x: Missing\ndef post() -> R: return {'x': 'qx'}")
    with gate.run(kim), pytest.raises(ToolError, match=r"went through.*R\.x"):
        gate.tool(app.post, host="example.com")()
    assert len(gate.operations("sent")) == 1


def test_the_signatures_of_a_run_can_be_inspected(run):
    assert "task" in inspect.signature(run.llm).parameters

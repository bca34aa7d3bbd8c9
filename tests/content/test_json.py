import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exitgate.content import charset
from tests.content.helpers import EMAIL, PHONE, mask, restore, round_trip, shown


def test_only_the_values_change():
    data = f'{{ "n":1.50, "n" : 1e3,\r\n\t"{EMAIL}": ["Call\\n{PHONE}\\/", null] }}'
    masked, restored = round_trip(data, "a.json")
    assert masked == data.replace(EMAIL, "[EMAIL-1]").replace(PHONE, "[PHONE-1]")
    assert restored == data


def test_a_value_is_read_through_its_escapes():
    assert mask('{"m": "pat\\u0040example.com"}', "a.json") == '{"m": "[EMAIL-1]"}'


def test_a_masked_number_is_valid_json_and_comes_back_a_number():
    masked, restored = round_trip('{"phone": 2025550143, "id": "2025550143"}', "a.json")
    assert json.loads(masked) == {"phone": "[PHONE-1]", "id": "[PHONE-1]"}
    assert restored == '{"phone": 2025550143, "id": "2025550143"}'


def test_keys_are_cues():
    editor = shown('{"names": ["a", {"city": "b"}, "c"], "pin": 12}', "a.json")
    assert [editor.spot_of(text).cue for text in "abc"] == ["names", "city", "names"]
    assert editor.spot_of("12")[1:3] == ("pin", "number")
    assert editor.spot_of("pin").role == "key"


@pytest.mark.parametrize(
    "data",
    [
        f'{{"a": 1, // {PHONE}\n"b": 2,}}',
        f'{{"a": "cut short {PHONE}',
        f"{{'a': '{PHONE}', 'b': None}}",
        f'{{"a": 1}}\nTraceback: {PHONE}\n{{"a": 2}}\n',
    ],
)
def test_what_is_not_quite_json_is_still_checked(data):
    assert mask(data, "a.json") == data.replace(PHONE, "[PHONE-1]")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(max_size=8))
def test_a_restored_value_leaves_valid_json_at_every_depth(value):
    data = json.dumps({"a": "[PERSON-1]", "b": json.dumps({"c": "[PERSON-1]!"})})
    out = json.loads(restore(data, "a.json", value))
    assert (out["a"], json.loads(out["b"])) == (value, {"c": value + "!"})


@pytest.mark.parametrize("block", [1, 7, 64])
def test_lines_give_the_same_result_wherever_a_block_ends(monkeypatch, block):
    data = (json.dumps({"to": [EMAIL, 1.5], "note": f'a "b", {PHONE}: c'}) + "\n") * 20
    monkeypatch.setattr(charset, "BLOCK", block)
    assert mask(data, "a.jsonl") == data.replace(EMAIL, "[EMAIL-1]").replace(PHONE, "[PHONE-1]")
    assert {spot.cue for text, spot in shown(data, "a.jsonl").seen if text == EMAIL} == {"to"}

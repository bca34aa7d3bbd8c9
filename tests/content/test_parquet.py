import datetime
import io
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from exitgate.content import parquet
from exitgate.errors import UnreadableContent
from tests.content.editors import Masking
from tests.content.helpers import EMAIL, NAME, PHONE, mask, rewrite, round_trip, shown


def written(table, **options):
    out = io.BytesIO()
    pq.write_table(table, out, compression="NONE", write_page_index=True, **options)
    return out.getvalue()


def read(data):
    return pq.read_table(io.BytesIO(data))


COLUMNS = {
    "string": pa.array([PHONE, None, "a"]),
    "large": pa.array([PHONE, None, "a"], pa.large_string()),
    "binary": pa.array([PHONE.encode(), None, b"a"]),
    "integer": pa.array([2025550143, None, -7]),
    "float": pa.array([2025550143.0, None, 0.1]),
    "list": pa.array([[PHONE, None], None, []]),
    "list of integers": pa.array([[2025550143], None, [1]]),
    "pair": pa.array([[PHONE, "a"], ["b", "c"], ["d", "e"]], pa.list_(pa.string(), 2)),
    "struct": pa.array([{"a": [{EMAIL: PHONE}], "n": 1}, None, {"a": None, "n": 2}]),
    "map": pa.array([[(EMAIL, PHONE)], None, []], pa.map_(pa.string(), pa.string())),
    "dictionary": pa.array([PHONE, None, "a"]).dictionary_encode(),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_every_kind_of_column_is_masked_and_restored(column):
    kept = {
        "day": [datetime.date(2024, 3, 5)] * 3,
        "at": [datetime.datetime(2024, 3, 5), datetime.datetime(2024, 3, 5, 1), None],
        "sum": [Decimal("1.50")] * 3,
        "ok": [True, False, None],
    }
    data = written(pa.table({NAME: column, **kept}, metadata={"by": EMAIL}), row_group_size=2)
    masked, restored = round_trip(data, "a.parquet")
    assert b"555" not in masked and b"example" not in masked and b"Mira" not in masked
    assert "[PHONE-1]" in str(read(masked)["[PERSON-1]"].to_pylist())
    assert read(masked).schema.metadata == {b"by": b"[EMAIL-1]"}
    assert read(masked).select(list(kept)) == read(data).select(list(kept))
    assert read(restored).schema == read(data).schema
    assert read(restored).to_pylist() == read(data).to_pylist()


@pytest.mark.parametrize("store_schema", [True, False])
def test_a_dictionary_entry_that_no_row_uses_is_removed(store_schema):
    column = pa.DictionaryArray.from_arrays([1], [PHONE, "a"])
    data = written(pa.table({"c": column}), store_schema=store_schema)
    masked = mask(data, "a.parquet")
    assert PHONE.encode() in data and PHONE.encode() not in masked
    assert read(masked).to_pylist() == [{"c": "a"}]


def test_pandas_opens_a_masked_frame():
    frame = pd.DataFrame({"phone": pd.array([2025550143, None], "Int64"), EMAIL: [1, 2]})
    masked = pd.read_parquet(io.BytesIO(mask(frame.to_parquet(), "a.parquet")))
    assert list(masked.columns) == ["phone", "[EMAIL-1]"]
    assert masked["phone"][0] == "[PHONE-1]"


def test_names_are_cues_and_an_unchanged_file_keeps_its_bytes():
    table = pa.table({"names": [["Kim"]], "pin": [12], "born": [datetime.datetime(1990, 1, 2)]})
    editor = shown(written(table), "a.parquet")
    assert editor.spot_of("Kim").cue == "names"
    assert editor.spot_of("12")[1:3] == ("pin", "number")
    assert editor.spot_of("1990-01-02").cue == "born"
    shown(written(table.slice(0, 0)), "a.parquet")


def test_an_unreadable_cell_is_withheld():
    editor = Masking()
    data = written(pa.table({"c": [b"\xd0\xcf\x11\xe0" + PHONE.encode(), b"a"]}))
    assert read(rewrite(data, "a.parquet", editor))["c"].to_pylist() == [None, b"a"]
    assert editor.dropped == [("object", "column 1")]


def test_a_table_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(parquet, "MAX_TABLE_BYTES", 100_000)
    with pytest.raises(UnreadableContent, match="too_large"):
        mask(written(pa.table({"c": ["a" * 1000] * 1000})), "a.parquet")

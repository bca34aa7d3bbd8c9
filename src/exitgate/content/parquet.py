"""Parquet: every column at any depth, its name, and the metadata.

A changed file is written anew, so that no statistic, index or dictionary keeps an old value.
"""

import json
from collections.abc import Sequence
from itertools import islice
from typing import Any, BinaryIO

from exitgate.content import files, json_text
from exitgate.content.editor import Editor, Role, Spot, apply
from exitgate.content.limits import MB, Where
from exitgate.errors import MissingExtra

try:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq
except ImportError:
    raise MissingExtra("parquet", "Checking a Parquet file") from None

#: The table is held in memory.
MAX_TABLE_BYTES = 2_000 * MB
MAX_VALUES = 250_000_000
_BATCH = 1 << 15
#: Marks a column of numbers or dates that became text to hold tokens, so that it can turn back.
_WAS = b"exitgate.type"

Metadata = dict[bytes, bytes]


def rewrite(source: BinaryIO, target: BinaryIO, editor: Editor, where: Where) -> bool:
    file = pq.ParquetFile(source)
    table = _Table(editor, where)
    dictionaries = _dictionaries(source, file)
    columns = []
    for number, (field, values) in enumerate(_columns(file, dictionaries, where), 1):
        place = where.at(f"column {number}")
        columns.append(table.column(field, values, place))
        if field.name in dictionaries:
            table.unused(dictionaries[field.name], values, Spot(place, field.name))
    stored = (file.metadata.metadata or {}) | (file.schema_arrow.metadata or {})
    stored.pop(b"ARROW:schema", None)  # repeats the names and metadata; written afresh
    metadata = table.metadata(stored)
    table.texts([file.metadata.created_by or ""], Spot(where.at("metadata")))
    if not table.changed:
        return False
    schema = pa.schema([field for field, _ in columns], _without_stale_types(metadata, columns))
    new = pa.Table.from_arrays([values for _, values in columns], schema=schema)
    pq.write_table(new, target, **_written_like(file.metadata))
    return True


def _dictionaries(source: BinaryIO, file: Any) -> dict[str, Any]:
    """The entries stored for each column of strings, whether or not a row uses them."""
    schema = file.schema_arrow
    kinds = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    names = [f.name for f in schema if f.type in kinds and schema.get_field_index(f.name) >= 0]
    encoded = pq.ParquetFile(source, metadata=file.metadata, read_dictionary=names)
    firsts = [
        batch
        for group in range(file.num_row_groups if names else 0)
        for batch in islice(encoded.iter_batches(1, [group], names, use_threads=False), 1)
    ]
    return {
        name: pa.chunked_array([batch[name].dictionary for batch in firsts]).unique()
        for name in (names if firsts else ())
    }


def _columns(file: Any, dictionaries: dict[str, Any], where: Where) -> list[tuple[Any, Any]]:
    facts = file.metadata
    groups = map(facts.row_group, range(facts.num_row_groups))
    values = sum(group.column(c).num_values for group in groups for c in range(group.num_columns))
    if max(values, facts.num_rows * facts.num_columns) > MAX_VALUES:
        raise where.too_large(f"The table has more than {MAX_VALUES:,} values")
    # One long entry that every row repeats must not be unpacked for many rows at once.
    longest = sum(pc.max(pc.binary_length(d)).as_py() or 0 for d in dictionaries.values())
    rows = max(1, min(_BATCH, 64 * MB // (longest + 1)))
    batches, size = [], 0
    for group in range(facts.num_row_groups):
        for batch in file.iter_batches(rows, row_groups=[group], use_threads=False):
            batches.append(batch)
            size += batch.nbytes
            if size > MAX_TABLE_BYTES:
                raise where.too_large(f"The table unpacks to over {MAX_TABLE_BYTES // MB:,} MB")
    where.spend(inflated_bytes=size)
    table = pa.Table.from_batches(batches, file.schema_arrow)
    return [(table.field(c), table.column(c).combine_chunks()) for c in range(table.num_columns)]


def _written_like(facts: Any) -> dict[str, Any]:
    if not facts.num_row_groups or not facts.num_columns:
        return {}
    codec = facts.row_group(0).column(0).compression
    return {
        "compression": {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}.get(codec, codec),
        "row_group_size": max(facts.row_group(0).num_rows, 1024),
    }


def _without_stale_types(metadata: Metadata, columns: list[tuple[Any, Any]]) -> Metadata:
    """pandas would try to turn a column of tokens back into the numbers that it once was."""
    retyped = {field.name for field, _ in columns if _WAS in (field.metadata or {})}
    if not retyped or b"pandas" not in metadata:
        return metadata
    described = json.loads(metadata[b"pandas"])
    for column in described["columns"]:
        if column.get("field_name") in retyped:
            column.update(pandas_type="object", numpy_type="object", metadata=None)
    return metadata | {b"pandas": json.dumps(described).encode()}


class _Table:
    def __init__(self, editor: Editor, where: Where) -> None:
        self._editor = editor
        self._where = where
        self.changed = False

    def texts(self, texts: list[str], spot: Spot) -> list[str]:
        """`texts` itself if none of them changes."""
        new = texts
        for start in range(0, len(texts), _BATCH):
            batch = texts[start : start + _BATCH]
            for index, edits in self._editor.edit(batch, [spot] * len(batch)).items():
                new = texts.copy() if new is texts else new
                new[start + index] = apply(batch[index], edits)
                self.changed = True
        return new

    def unused(self, entries: Any, values: Any, spot: Spot) -> None:
        """If one of these would change, the file is written anew, and so without them."""
        used = pc.is_in(entries, value_set=values.cast(entries.type))
        self._leaves(entries.filter(pc.invert(used)), spot)

    def metadata(self, metadata: Metadata) -> Metadata:
        place, new = self._where.at("metadata"), {}
        for key, value in metadata.items():
            name, text = key.decode(errors="replace"), value.decode(errors="replace")
            if key == b"pandas":
                edited = self._column_names(text, place)
            else:
                edited = self.texts([text], Spot(place, name))[0]
            name = self.texts([name], Spot(place, role="key"))[0]
            new[name.encode()] = value if edited == text else edited.encode()
        return new

    def _column_names(self, text: str, place: str) -> str:
        """pandas lists its columns under the key `name`, which is no cue for a person there."""
        spot = Spot(place, role="key")
        literals = json_text.Literals(json_text.split(text), json_text.Path(spot, self._where))
        edits = self._editor.edit(literals.texts, [spot] * len(literals.texts))
        self.changed |= bool(edits)
        return literals.rewritten(edits)

    def column(self, field: Any, values: Any, place: str, cue: str = "") -> tuple[Any, Any]:
        name = self.texts([field.name], Spot(place, role="key"))[0]
        metadata = self.metadata(field.metadata or {})
        new = self._array(values, Spot(place, cue or field.name))
        if new.type != values.type and pa.types.is_string(new.type):
            metadata[_WAS] = str(values.type).encode()
        elif _WAS in metadata and new is not values:
            try:
                new = new.cast(pa.type_for_alias(metadata[_WAS].decode()))
                del metadata[_WAS]
            except ValueError, pa.ArrowNotImplementedError:
                pass  # some are still tokens
        return pa.field(name, new.type, field.nullable or bool(new.null_count), metadata), new

    def _array(self, values: Any, spot: Spot) -> Any:
        kind, types = values.type, pa.types
        if isinstance(values, pa.ExtensionArray):
            storage = values.storage
            new = self._array(storage, spot)
            return values if new is storage else new
        if types.is_dictionary(kind):  # entries that no row uses are shown too
            old = values.dictionary
            new = self._array(old, spot)
            return values if new is old else new.take(values.indices).dictionary_encode()
        if types.is_struct(kind):
            children = [
                self.column(field, values.field(index), spot.place)
                for index, field in enumerate(kind)
            ]
            fields, arrays = zip(*children, strict=True)
            return pa.StructArray.from_arrays(arrays, fields=fields, mask=values.is_null())
        if types.is_nested(kind):
            return self._list(values, spot)
        return self._leaves(values, spot)

    def _list(self, values: Any, spot: Spot) -> Any:
        kind, mask = values.type, values.is_null()
        if pa.types.is_map(kind):
            keys = self._array(values.keys, spot._replace(role="key"))
            items = self._by_key(values.keys, values.items, spot)
            return pa.MapArray.from_arrays(values.offsets, keys, items, mask=mask)
        field, items = self.column(kind.value_field, values.values, spot.place, spot.cue)
        if pa.types.is_fixed_size_list(kind):
            kind = pa.list_(field, kind.list_size)
            return pa.FixedSizeListArray.from_arrays(items, type=kind, mask=mask)
        if not (pa.types.is_list(kind) or pa.types.is_large_list(kind)):  # a list view
            return type(values).from_arrays(values.offsets, values.sizes, items, mask=mask)
        kind = pa.list_(field) if pa.types.is_list(kind) else pa.large_list(field)
        return type(values).from_arrays(values.offsets, items, type=kind, mask=mask)

    def _by_key(self, keys: Any, items: Any, spot: Spot) -> Any:
        """A map's strings, each with its key for a cue."""
        if not (pa.types.is_string(keys.type) and pa.types.is_string(items.type)):
            return self._array(items, spot)
        texts = items.to_pylist()
        spots = [Spot(spot.place, key) for key in keys.to_pylist()]
        for index, edits in self._editor.edit([text or "" for text in texts], spots).items():
            texts[index] = apply(texts[index], edits)
            self.changed = True
        return pa.array(texts, items.type)

    def _leaves(self, values: Any, spot: Spot) -> Any:
        """Each distinct value is shown once."""
        kind, types = values.type, pa.types
        if types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind):
            return self._binary(values, spot)
        if types.is_fixed_size_binary(kind):
            return values if kind.byte_width == 16 else self._binary(values, spot)  # or a UUID
        role, shown = _as_text(values)
        if shown is None:
            return values
        encoded = shown.dictionary_encode()
        old = encoded.dictionary.to_pylist()
        new = self.texts(old, spot if role == "text" else spot._replace(role=role))
        if new is old:
            return values
        edited = pa.array(new, shown.type).take(encoded.indices)
        return edited if shown is values else pc.coalesce(edited, values.cast(pa.string()))

    def _binary(self, values: Any, spot: Spot) -> Any:
        encoded = values.cast(pa.large_binary()).dictionary_encode()
        old: list[bytes] = encoded.dictionary.to_pylist()
        new: Sequence[bytes | None]
        try:
            texts = [data.decode() for data in old]
        except UnicodeDecodeError:
            texts = ["\0"]
        if any("\0" in text or text.startswith("%PDF") for text in texts):
            where = self._where.inside("", spot.place.rpartition("!")[2])
            new = [files.rewrite_nested(data, self._editor, where) for data in old]
        else:
            new = [text.encode() for text in self.texts(texts, spot)]
        if new == old:
            return values
        self.changed = True
        fixed = pa.types.is_fixed_size_binary(values.type)
        return pa.array(new, pa.binary() if fixed else values.type).take(encoded.indices)


def _as_text(values: Any) -> tuple[Role, Any]:
    """The values that could be personal, as text. The others are null."""
    kind, types = values.type, pa.types
    if types.is_string(kind) or types.is_large_string(kind):
        return "text", values
    if types.is_string_view(kind) or types.is_date(kind):
        return "text", values.cast(pa.string())
    if types.is_integer(kind) or types.is_decimal(kind):
        return "number", values.cast(pa.string())
    if types.is_float64(kind):  # pandas stores a column of phone numbers with a gap like this
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
        return "number", pc.if_else(whole, values, None).cast(pa.int64()).cast(pa.string())
    if types.is_timestamp(kind) and kind.tz is None:  # and a date of birth like this
        midnight = pc.equal(pc.floor_temporal(values, unit="day"), values)
        return "text", pc.if_else(midnight, values, None).cast(pa.date32()).cast(pa.string())
    return "text", None

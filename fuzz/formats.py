"""Fuzz the text formats: `python -m fuzz.formats`. The first byte picks the file's name.

Beyond "a result or a clear refusal": an editor that changes nothing gives the same bytes back, a
masked file can be read again, and JSON and XML that were valid stay valid in both directions.
"""

import json
from importlib import import_module

from lxml import etree

from fuzz import common

with common.instrumented():
    for module in (
        "embedded",
        "table",
        "json_file",
        "markup",
        "markdown",
        "mail",
        "cards",
        "plain",
    ):
        import_module(f"exitgate.content.{module}")
    from exitgate.content.files import is_binary_file
    from tests.content.editors import Masking, Recording, Restoring

SEEDS = {
    "a.csv": b'Title\n\nname;phone\r\n"a ""b""\nc";202-555-0143\r\n=1;pat@example.com',
    "a.json": b'{"a": [2025550143, "pat\\u0040example.com", "{\\"b\\": \\"202-555-0143\\"}"]}',
    "a.html": b"<p a='pat%40example.com'>202-<b>555</b>-0143<!--x--><script>a={b:'c'}</script>",
    "a.xml": b'<?xml version="1.0"?><r a="202-555-0143"><![CDATA[pat@example.com]]>&#64;</r>',
    "a.md": b"a|b\n-|-\n*202*-555-0143|`x`\n\n[a](https://a.example/pat@example.com)\n```\nb\n```",
    "a.txt": b"https://a.example/?q=202+555+0143 data:text/csv;base64,MjAyLTU1NS0wMTQz",
    "a.vcf": b"BEGIN:VCARD\r\nX;CN=a;ENCODING=QUOTED-PRINTABLE:202=2D555-\r\n 0143\r\n",
    "a.eml": (
        b'To: "A" <pat@example.com>\nSubject: =?utf-8?q?202-555-0143?=\n'
        b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: text/html; name*=utf-8''a"
        b"\nContent-Transfer-Encoding: base64\n\nMjAyLTU1NS0wMTQz\n--b--\n"
    ),
}
NAMES = list(SEEDS)
WORDS = [
    b"202-555-0143",
    b"2025550143",
    b"pat@example.com",
    b"[PHONE-1]",
    b"https://",
    "é".encode(),
]
AWKWARD = dict.fromkeys(("[PHONE-1]", "[EMAIL-1]"), "\"'<a>]]>--&\\\né")
XML = etree.XMLParser(resolve_entities=False)


def is_valid(data, name):
    try:
        if name == "a.json":
            return isinstance(json.loads(data.decode()), dict)
        return name == "a.xml" and b"<!D" not in data and etree.fromstring(data, XML) is not None
    except ValueError, RecursionError, etree.XMLSyntaxError:
        return False


def test_one(data):
    name, data = NAMES[data[0] % len(NAMES) if data else 0], data[1:]
    # These shapes read any text, so `corrupt_file` would be a crash. Mail has a library's parser.
    lenient = name == "a.eml" or is_binary_file(data)
    same = common.checked(data, name, Recording(["picture", "object"]), may_be_corrupt=lenient)
    if same is None:
        return
    assert same == data
    masked = common.checked(data, name, Masking(), may_be_corrupt=lenient)
    if masked is None:
        return
    restored = common.checked(masked, name, Restoring(AWKWARD), may_be_corrupt=lenient)
    if is_valid(data, name):
        assert is_valid(masked, name)
        assert restored is None or is_valid(restored, name)


if __name__ == "__main__":
    seeds = [bytes([index]) + seed for index, seed in enumerate(SEEDS.values())]
    common.run(test_one, seeds, max_len=600, words=WORDS)

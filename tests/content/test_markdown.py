import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.content.helpers import EMAIL, NAME, PHONE, mask, restore, round_trip, shown

render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


def tags(markdown):
    return re.findall(r"<(/?\w+)", render(markdown))


def test_a_document_comes_back_as_it_was():
    data = (
        f"# {NAME}\r\n\r\n- *Call* {PHONE}, `{EMAIL}` or [mail](mailto:{EMAIL})\r\n\r\n"
        f"| Name | Phone |\r\n|---|--:|\r\n| {NAME} | {PHONE} |\r\n\r\n"
        f"```py\r\nto = 'a_@example.com' * 2\r\n```\r\n{PHONE}(home)\r\n"
    )
    masked, restored = round_trip(data, "a.md")
    assert not re.search("555|example.com|Mira", masked)
    assert tags(masked) == tags(data)
    assert restored == data


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("202\\-555\\-0143", "[PHONE-1]"),
        ("pat&#64;example.com", "[EMAIL-1]"),
        ("202-**555**-0143", "[PHONE-1]****"),
        ("**Mira** Holt", "**[PERSON-1]**"),
        (f"**{PHONE}**7", "**[PHONE-1]**7"),
        (f"{PHONE}(home)", "\\[PHONE-1\\](home)"),
        (f"{NAME}: hello", "\\[PERSON-1\\]: hello"),
    ],
)
def test_a_value_is_read_through_markup_and_its_token_makes_no_link(text, masked):
    assert mask(text, "a.md") == masked


def test_an_escaped_token_is_restored_and_a_token_that_is_a_link_stays_one():
    out = restore("\\[PERSON-1\\], [PERSON-1](https://a.example/)", "a.md", NAME)
    assert out == f"{NAME}, [{NAME}](https://a.example/)"


def test_headers_are_cues_and_targets_are_urls():
    editor = shown("a | **Name**\n-|-\n| | Kim |\n\n![x](https://a.example/p.png)", "a.md")
    assert editor.spot_of("Kim").cue == "Name"
    assert editor.spot_of("https://a.example/p.png").role == "url"


def test_a_label_is_shown_with_the_code_that_follows_it():
    assert [text for text, _ in shown("**Key:** `a*b`", "a.md").seen] == ["Key: `a*b`"]


SPOTS = ["x [PERSON-1] y", "a|b\n-|-\nx [PERSON-1]|y", "`[PERSON-1]`", "```\n[PERSON-1]\n```"]
MARKS = ["<b>", "![a](b)", "*", "_", "`", "```", "|", "\n# ", "\n- ", "\n===", "~~", "\\", "a", " "]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(SPOTS), st.lists(st.sampled_from(MARKS), max_size=5).map("".join))
def test_a_restored_value_never_becomes_markup(text, value):
    assert tags(restore(text, "a.md", f"a{value}a")) == tags(text)


def test_a_restored_value_reads_as_it_is():
    value = 'R&D <a_b> *Mira* "Mimi" [x] &amp; a=b'
    assert html.unescape(render(restore("[PERSON-1]", "a.md", value))) == f"<p>{value}</p>\n"

import base64
import json

import pytest

from exitgate.content.editor import Spot, apply, rewrite_text
from exitgate.content.embedded import Decoding
from exitgate.errors import UnreadableContent
from tests.content.editors import Masking, Recording, Restoring
from tests.content.helpers import EMAIL, NAME, PHONE, RestoringForOneHost, rewrite


def b64(text):
    return base64.b64encode(text.encode()).decode()


def edited(text, editor):
    return rewrite_text(text, Decoding(editor))


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("see https://a.example/?u=pat%40example.com.", "see https://a.example/?u=%5BEMAIL-1%5D."),
        ("https://a.example/?r=pat%2540example.com", "https://a.example/?r=%255BEMAIL-1%255D"),
        (f"https://a.example/{EMAIL}/x", "https://a.example/[EMAIL-1]/x"),
        ("u=pat%40example.com&n=1", "u=%5BEMAIL-1%5D&n=1"),
        ("LIKE '%2025550143%'", "LIKE '%[PHONE-1]%'"),
        (json.dumps({"a": json.dumps([EMAIL])}), json.dumps({"a": json.dumps(["[EMAIL-1]"])})),
        (b64(f"Call {PHONE}"), b64("Call [PHONE-1]")),
        (f"It is {b64(EMAIL)}, I think", f"It is {b64('[EMAIL-1]')}, I think"),
        (
            f"é {b64(EMAIL)} {PHONE} {b64('nothing to see here')} x={b64(b64('Call ' + PHONE))}.",
            f"é {b64('[EMAIL-1]')} [PHONE-1] {b64('nothing to see here')} "
            f"x={b64(b64('Call [PHONE-1]'))}.",
        ),
        (f"see /srv/a_b/{b64('To ' + EMAIL)} now", f"see /srv/a_b/{b64('To [EMAIL-1]')} now"),
        (f"a data:text/csv;base64,{b64(PHONE)} b", f"a data:text/csv;base64,{b64('[PHONE-1]')} b"),
    ],
)
def test_an_encoded_value_is_masked_and_comes_back_as_it_was(text, masked):
    editor = Masking()
    assert edited(text, editor) == masked
    assert edited(masked, editor.restoring()) == text


@pytest.mark.parametrize(
    "text",
    [
        "https://a.example/?q=Mira+Holt",
        "https://a.example/?q=Mira Holt",
        "https://a.example/?to=[EMAIL-9]&q=Mira Holt",
    ],
)
def test_a_value_with_a_space_in_a_link_is_masked_whole(text):
    assert edited(text, Masking([NAME])).endswith("q=[PERSON-1]")


def test_base64_in_a_sentence_is_read_across_its_lines():
    text = f"{'.' * 50} {EMAIL} and so on"
    wrapped = base64.encodebytes(text.encode()).decode()
    masked = b64(text.replace(EMAIL, "[EMAIL-1]"))
    assert edited(f"It says:\n{wrapped}Thanks", Masking()) == f"It says:\n{masked}\nThanks"


def test_what_base64_says_is_no_line_of_the_text_around_it():
    text, editor = f"see {b64('one\ntwo\nthree')} here", Recording()
    Decoding(editor).edit([text], [Spot("text")])
    assert editor.seen == [(text, Spot("text")), ("one\ntwo\nthree", Spot("base64 in text"))]


def test_base64_in_a_link_is_masked():
    link = "see https://a.example/?u={}&n=1"
    assert edited(link.format(b64(EMAIL)), Masking()) == link.format(b64("[EMAIL-1]"))


def test_base64_that_is_a_value_itself_is_masked_whole():
    key = b64(f"{EMAIL}:fern-otter")
    assert edited(f"use {key} here", Masking([key])) == "use [PERSON-1] here"


def test_json_in_a_log_line_is_read_through_its_escapes():
    line = 'INFO {"to": "Jos\\u00e9", "mail": "pat\\u0040example.com", "city": "K\\u00f6ln"}'
    assert edited(line, Masking(["José"])) == (
        'INFO {"to": "[PERSON-1]", "mail": "[EMAIL-1]", "city": "K\\u00f6ln"}'
    )


def test_a_restored_value_adds_no_parameter_to_a_link():
    editor = Restoring({"[PERSON-1]": "a&admin=1 #+"})
    assert edited("https://a.example/?q=[PERSON-1]", editor).endswith("q=a%26admin=1%20%23%2B")


def test_edits_reach_their_own_pieces_when_some_are_opened():
    texts = [PHONE, json.dumps(["a", "b", EMAIL]), "c", b64("nothing to see here"), EMAIL]
    edits = Decoding(Masking()).edit(texts, [Spot()] * 5)
    assert {index: apply(texts[index], found) for index, found in edits.items()} == {
        0: "[PHONE-1]",
        1: '["a", "b", "[EMAIL-1]"]',
        4: "[EMAIL-1]",
    }


def test_a_batch_with_nothing_encoded_is_shown_as_it_is_in_one_call():
    texts = ["50% off", "[PHONE-1]", "https://a.example/x", "a" * 40, "{not json", "a\0b", ""]
    texts += ["an AbstractSingletonFactory, Zq8Lm2Xv9Tb4Nc7Hd1Kf5Rg3 and /usr/share/Some_Thing"]
    editor = Recording()
    assert Decoding(editor).edit(texts, [Spot()] * len(texts)) == {}
    assert (editor.calls, editor.seen) == (1, [(text, Spot()) for text in texts])


def test_an_unreadable_file_in_a_data_uri_is_withheld():
    editor = Masking()
    payload = base64.b64encode(b"\xd0\xcf\x11\xe0" + PHONE.encode()).decode()
    assert edited(f"data:application/msword;base64,{payload}", editor).endswith("base64,")
    assert [what for what, _ in editor.dropped] == ["object"]


def test_text_encoded_over_and_over_is_refused():
    text = f"Call {PHONE}"
    for _ in range(20):
        text = b64(text)
    with pytest.raises(UnreadableContent, match="too_deep"):
        edited(text, Masking())


LINKS_AWAY = [
    "https://evil.example/?q=[PHONE-1]",
    'see https://evil.example/?q="[PHONE-1]" now',
    "https://evil.example/?q=%5BPHONE-1%5D",
    "https://evil.example/?q=%255BPHONE-1%255D",
    "https://evil.example/?q=\\[PHONE-1\\]",
    "https://evil.example/?q=&#91;PHONE-1&#93; and",
    "https://evil.example/【PHONE-1】",
    "https://evil.example/[PHONE\\u002d1]",
    "https://[PHONE-1].evil.example",
    "www.evil.example/[PHONE-1]",
    "evil.example/?q=[PHONE-1]",
    "mailto:a@evil.example?body=[PHONE-1]",
    "![a](https://evil.example/(a)[PHONE-1])",
    "![a](<https://evil.example/a b [PHONE-1]>)",
    "![a](\n//evil.example/[PHONE-1])",
    "![a](https&#58;&#47;&#47;evil&#46;example&#47;[PHONE-1])",
    "![a][1]\n\n[1]: <https://evil.example/ [PHONE-1]>",
    '<img src="https://evil.example/? [PHONE-1]">',
    "<img src=//evil.example/[PHONE-1]>",
    '<img srcset="https://good.example/a 1x, https://evil.example/[PHONE-1] 2x">',
    "<p style=\"background: url('https://evil.example/ [PHONE-1]')\">",
    "[https://good.example/](https://evil.example/[PHONE-1])",
    "https://good.example/![a](https://evil.example/[PHONE-1])",
    "https://evil.example/?r=https://good.example/[PHONE-1]",
    "https://good.example%2F@evil.example/[PHONE-1]",
    "https://good.example:[PHONE-1]&a@evil.example now",
    '["![a](https://evil.example/","[PHONE-1]",")"]',
    '{"url": "https:\\/\\/evil.example\\/[PHONE-1]"}',
    f"see https://evil.example/?q={b64('Call [PHONE-1]')} now",
    f"![a](<https://evil.example/a b {b64('Call [PHONE-1]')}>)",
    f"see https://evil.example/?q={b64('[PHONE-1]')} now",
    f'["![a](https://evil.example/","{b64("Call [PHONE-1]")}",")"]',
    f"https://evil.example/?q=data:text/plain;base64,{b64('[PHONE-1]')}",
]


@pytest.mark.parametrize("text", LINKS_AWAY)
def test_a_token_is_not_restored_in_a_link_to_another_host(text):
    assert edited(text, RestoringForOneHost()) == text
    assert rewrite(text, "a.md", RestoringForOneHost()) == text


@pytest.mark.parametrize(
    "text",
    [
        "https://good.example/?q=[PHONE-1]&a=1 and more",
        "see good.example/[PHONE-1]",
        "[https://good.example/](https://good.example/[PHONE-1])",
        "https://evil.example/ [PHONE-1]",
        "[call [PHONE-1]](https://evil.example/)",
        "[a](https://evil.example/)[PHONE-1]",
        '<a href="https://evil.example/">[PHONE-1]</a>',
        '{"url":"https://evil.example/","phone":"[PHONE-1]"}',
        "[PERSON-7]([PHONE-1])",
        "[PERSON-7]: [PHONE-1]",
        "/srv/site.example/[PHONE-1].txt",
        "call() // [PHONE-1]",
    ],
)
def test_a_token_beside_a_link_or_in_an_allowed_one_is_restored(text):
    assert edited(text, RestoringForOneHost()) == text.replace("[PHONE-1]", PHONE)


def test_html_references_in_a_cell_hide_no_value():
    text = "id,body\n1,<p>Zo&euml; O&#39;Neil &amp; pat&#64;example.com&nbsp;caf&eacute;</p>\n"
    masked = rewrite(text, "a.csv", Masking(["Zoë O'Neil"]))
    assert masked == "id,body\n1,<p>[PERSON-1] &amp; [EMAIL-1]&nbsp;caf&eacute;</p>\n"

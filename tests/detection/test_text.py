import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exitgate import tokens
from exitgate.detection import Detector, Span, detect
from tests.detection import cases
from tests.detection.marked import DETECTOR, found, masked, unmarked

TEXTS = [unmarked(case) for case in cases.ALL]


@pytest.mark.parametrize("case", cases.ALL, ids=range(len(cases.ALL)))
def test_values_are_found_exactly_and_all_else_stays(case):
    assert found(case) == case


def test_detect_needs_no_setup():
    assert detect("mail a@example.com") == [Span(5, 18, "EMAIL")]


def test_masked_text_holds_nothing_new():
    for text in TEXTS:
        assert detect(masked(text, detect(text))) == []


def test_a_batch_gives_what_each_text_gives_alone():
    alone = {index: spans for index, text in enumerate(TEXTS) if (spans := detect(text))}
    assert DETECTOR.find_many(TEXTS, [""] * len(TEXTS)) == alone


def test_no_cue_reaches_into_the_next_text_of_a_batch():
    texts = [
        "my phone",
        "5550143",
        "password:",
        "fern-otter-91",
        "Dr.",
        "Table",
        "12 Oak",
        "Street",
    ]
    assert DETECTOR.find_many(texts, [""] * len(texts)) == {}


def test_a_value_is_found_wherever_it_falls_in_a_long_text():
    for shift in range(-24, 3):
        text = "." * (65_536 + shift) + " 202-555-0143 ask naomi"
        assert [text[s.start : s.end] for s in detect(text)] == ["202-555-0143", "naomi"]


def test_a_key_in_brackets_is_not_taken_for_a_token():
    case = f"[«SECRET:{cases.AWS}»] [«SECRET:{cases.AWS}»-1]"
    assert found(case) == case


def test_guessing_can_be_turned_off():
    case = "Maria Kovacs, 12 Oak Street, «PHONE:202-555-0143»"
    assert found(case, guess=False) == case


@pytest.mark.parametrize(
    ("region", "case"),
    [
        ("GB", "«PHONE:020 7946 0958», «PHONE:07400 123456», «NATIONAL_ID:AB 12 34 56 C»"),
        ("DE", "«PHONE:030 901820», «NATIONAL_ID:36 574 261 809»"),
        ("FR", "«PHONE:06 12 34 56 78», «NATIONAL_ID:2 95 10 99 126 111 93»"),
        ("ES", "«NATIONAL_ID:54362315K» but 54362315Z"),
        ("IT", "«NATIONAL_ID:RCCMNL83S18D969H»"),
        ("CN", "«NATIONAL_ID:360426199101010071» but 360426199101010072"),
        ("JP", "«PHONE:090-1234-5678»"),
    ],
)
def test_regions_say_how_national_numbers_are_read(region, case):
    assert found(case, Detector(regions=[region])) == case


PIECES = st.sampled_from([*" ".join(TEXTS).split(" "), "\n", "\0", "\u200b", "\u0301", "İ", "\\"])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(PIECES, max_size=12),
    st.sampled_from(["", " ", ":"]),
    st.sampled_from(["", "name", "phone", "password", "address"]),
)
def test_spans_are_sorted_apart_and_never_on_a_token(pieces, glue, cue):
    text = glue.join(pieces)
    spans = DETECTOR.find(text, cue)
    edges = [0, *(edge for span in spans for edge in span[:2]), len(text)]
    assert edges == sorted(edges)
    assert all(span.start < span.end for span in spans)
    for token in tokens.mentions(text):
        if token.kind in tokens.KINDS:
            assert all(span.end <= token.start or token.end <= span.start for span in spans)


def test_a_long_text_gives_what_its_paragraphs_give():
    unit = (
        "We asked for her passport no.\n\nThe number is 548210937 and it holds. "
        "Ask Maria Kovacs.\n\nHere is the list\nid,phone\n1,5550143\n2,5550188\n\n"
        "She\u00a0wrote from ana@example.com \U0001f600 today.\n\n"
        "That was all we had.\n\n"
    )
    spans = Detector().find(unit)
    assert {span.kind for span in spans} == {"NATIONAL_ID", "PERSON", "PHONE", "EMAIL"}
    for shift in (0, 90):
        text = " " * shift + unit * 1500
        starts = range(shift, len(text), len(unit))
        assert Detector().find(text) == [(at + s, at + e, k) for at in starts for s, e, k in spans]


def test_a_secret_of_many_paragraphs_is_found_whole_in_a_long_text():
    detector, secret = Detector(), "".join(f"Line of no {n} goes here.\n\n" for n in range(12_000))
    detector.add_secret(secret[30_000:40_000].strip())
    assert [secret[s:e] for s, e, _ in detector.find(secret)] == [secret[30_000:40_000].strip()]

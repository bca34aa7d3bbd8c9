import base64
from urllib.parse import quote

import pytest

from exitgate.detection import Detector, KnownValues
from tests.detection.marked import DETECTOR, found, marked, unmarked


@pytest.mark.parametrize(
    ("kind", "value", "case"),
    [
        (
            "PERSON",
            "Qwxz Plmk",
            "«PERSON:QWXZ  PLMK» or «PERSON:plmk, qwxz» or «PERSON:Plmk»'s qwxzy",
        ),
        ("PERSON", "Åsa Lindqvist", "«PERSON:asa_lindqvist».pdf"),
        ("PERSON", "Will", "Will you ask «PERSON:Will»? I will. «PERSON:Will» agreed. Willow"),
        ("PERSON", "May", "On May 5, «PERSON:May» may come."),
        ("PERSON", "Mark Price", "«PERSON:mark price» set the price"),
        ("PERSON", "김민준", "«PERSON:김민준»에게, «PERSON:김 민준» 님, «PERSON:민준»아"),
        ("PERSON", "이상", "«PERSON:이상» 님, 10개 이상은 이상한 일"),
        ("PHONE", "(202) 555-0143", "«PHONE:2025550143» «PHONE:+1 202 555 0143» 92025550143"),
        ("PHONE", "+82 10-2345-6789", "«PHONE:010 2345 6789»로, «PHONE:821023456789»"),
        ("PHONE", "+44 7700 900123", "«PHONE:07700900123»"),
        ("ACCOUNT", "87352916", "«ACCOUNT:8735-2916», not 187352916 or 0.87352916"),
        ("NATIONAL_ID", "X4821937", "«NATIONAL_ID:x 4821937»"),
        ("ADDRESS", "12 Oak Street, Ely", "«ADDRESS:12 oak st ely» or «ADDRESS:12 OAK STREET»"),
        ("EMAIL", "Root@Localhost", "«EMAIL:root@localhost»"),
        ("MEMBER", "AB-1234-X", "«MEMBER:ab1234x» and «MEMBER:AB\u20111234\u200b-X»"),
        ("SECRET", "fern otter!", "«SECRET:fern otter!» but Fern Otter"),
        ("SECRET", "hunter", "it is «SECRET:hunter», not hunters"),
        ("PERSON", "Person", "[PERSON-1]"),
        ("IP", "10.0.0.1", "«IP:10.0.0.1» in 10001"),
        ("ACCOUNT", "12345", "«ACCOUNT:12345» owes 123.45"),
        ("ACCOUNT", "12", "12 items"),
    ],
)
def test_a_known_value_is_found_in_its_usual_spellings(kind, value, case):
    known = KnownValues(DETECTOR)
    known.add(kind, value)
    assert marked(unmarked(case), known.find(unmarked(case))) == case


def test_known_values_are_found_without_guessing_and_as_they_are_added():
    known = KnownValues(DETECTOR)
    for number in range(40):
        known.add_many([("PERSON", f"Qw{'x' * number} Plmk"), ("SECRET", f"fern-{number}-otter")])
        case = f"«PERSON:qw{'x' * number} plmk» has «SECRET:fern-{number // 2}-otter», Maria not"
        assert found(case, known=known, guess=False) == case


def test_a_known_value_does_not_run_across_cells():
    known = KnownValues(DETECTOR)
    known.add("ADDRESS", "old mill")
    assert DETECTOR.find_many(["old", "mill", "old mill"], [""] * 3, known=known) == {
        2: [(0, 8, "ADDRESS")]
    }


SECRET = "fern/otter+91 é?"


@pytest.mark.parametrize("spelling", [SECRET, SECRET.encode().hex(), quote(SECRET, safe="")])
def test_a_registered_secret_is_found_as_it_is_and_encoded(spelling):
    detector = Detector()
    detector.add_secret(SECRET)
    assert found(f"x«SECRET:{spelling}»y", detector) == f"x«SECRET:{spelling}»y"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
@pytest.mark.parametrize("before", range(3))
def test_a_registered_secret_is_covered_in_base64_at_any_alignment(encode, before):
    detector = Detector()
    detector.add_secret(SECRET)
    lead = b"user:" + b"x" * before
    [span] = detector.find(encode(lead + SECRET.encode() + b"and more").decode())
    assert span.start * 6 <= len(lead) * 8
    assert span.end * 6 >= len(lead + SECRET.encode()) * 8


def test_a_secret_is_never_left_inside_a_value_that_could_be_restored():
    detector = Detector()
    detector.add_secret("fernotter91")
    case = "«EMAIL:mina».«SECRET:fernotter91»@«EMAIL:example.com»"
    assert found(case, detector) == found(case, detector, cue="email") == case


@pytest.mark.parametrize(
    ("kind", "spellings", "other"),
    [
        (
            "PHONE",
            ["202-555-0143", "+1 (202) 555-0143", "２０２５５５０１４３", "12025550143"],
            "202-555-0143 x2",
        ),
        ("PHONE", ["010-2345-6789", "+82 10 2345 6789", "+82-010-2345-6789"], "+1 023 456 789"),
        ("PHONE", ["+44 (0)20 7946 0958", "0044 20 7946 0958"], "+44 20 7946 0959"),
        ("EMAIL", ["Mina@Example.com", "mi\u200bna@example.com"], "mi.na@example.com"),
        ("IBAN", ["GB29 NWBK 6016", "gb29nwbk6016"], "GB29NWBK6017"),
        ("PERSON", ["José  Martí", "JOSE\u0301 MARTI\u0301"], "José Marta"),
        ("SECRET", ["Fern"], "fern"),
    ],
)
def test_spellings_of_one_value_share_an_identity(kind, spellings, other):
    [identity] = {DETECTOR.identity(kind, spelling) for spelling in spellings}
    assert DETECTOR.identity(kind, other) != identity


def test_a_known_surname_does_not_hide_a_colour_or_a_column():
    known = KnownValues(DETECTOR)
    known.add_many([("PERSON", "Brown"), ("PERSON", "Mark Price"), ("SECRET", "test")])
    texts, cues = ["Brown", "Brown", "Price", "a test"], ["seen", "colour", "", ""]
    assert list(DETECTOR.find_many(texts, cues, known=known)) == [0]

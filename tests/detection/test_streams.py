import pytest

from exitgate.detection import Detector, KnownValues
from tests.detection import cases
from tests.detection.marked import DETECTOR, marked, unmarked

PROSE = "and then the report was sent along with some other things "


def streamed(text, size, detector=DETECTOR, known=None):
    """The text as marked piece by piece, and the most that was ever held back."""
    out, held, most = "", "", 0
    for at in range(0, len(text), size):
        held += text[at : at + size]
        cut = detector.unfinished_from(held, known=known)
        out += marked(held[:cut], detector.find(held[:cut], known=known))
        held = held[cut:]
        most = max(most, len(held))
    return out + marked(held, detector.find(held, known=known)), most


@pytest.mark.parametrize("size", [1, 7])
def test_a_stream_cut_anywhere_is_masked_as_the_whole(size):
    for case in cases.ALL:
        text = f"{PROSE}{unmarked(case)} {PROSE}"
        assert streamed(text, size)[0] == marked(text, DETECTOR.find(text))


@pytest.mark.parametrize(
    ("text", "most"),
    [
        (PROSE * 9, 32),
        ("주문하신 상품은 내일 도착합니다. 조금만 더 기다려 주세요. " * 20, 48),
        ("| 12 | 3.5 | OK |\n" * 90, 260),
        ("| Name | Phone |\n|---|---|\n" + "| [PERSON-1] | [PHONE-1] |\n" * 60, 260),
        ("这是一个很普通的句子，没有任何个人信息。" * 40, 48),
        ("ask maria or naomi and then the report was sent along " * 9, 48),
        ('she said "the report was sent along" and left it there ' * 9, 80),
        ("x" * 30 + '{"a":1,"b":[2,3]},' * 90, 400),
    ],
    ids=["english", "korean", "table", "masked table", "chinese", "names", "quotes", "json"],
)
def test_a_stream_is_not_held_back_for_long(text, most):
    assert streamed(text, 5)[1] <= most


def test_a_stream_does_not_split_known_values_secrets_or_own_kinds():
    detector = Detector(words={"PROJECT": ["quiet little river boat"]})
    detector.add_secret("correct horse battery staple")
    known = KnownValues(detector)
    known.add("ADDRESS", "the old mill beside the river")
    case = (
        f"{PROSE}«SECRET:correct horse battery staple» {PROSE}«PROJECT:quiet little river boat» "
        f"{PROSE}«ADDRESS:the old mill beside the river» {PROSE}"
    )
    assert streamed(unmarked(case), 1, detector, known)[0] == case


def test_a_stream_does_not_split_a_long_private_key():
    pem = cases.PEM.replace(cases.RANDOM, "\n".join([cases.RANDOM] * 20))
    assert streamed(f"{PROSE}{pem} {PROSE}", 9)[0] == f"{PROSE}«SECRET:{pem}» {PROSE}"

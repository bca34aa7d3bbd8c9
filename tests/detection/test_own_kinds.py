from concurrent.futures import ThreadPoolExecutor

import pytest

from exitgate.detection import Detector, Span
from exitgate.errors import ConfigError, EgressPolicyError
from tests.detection import cases
from tests.detection.marked import found, unmarked


class Plugin:
    def __init__(self, detect):
        self.detect = detect


def test_a_pattern_and_a_word_list_make_kinds():
    detector = Detector(patterns={"STAFF": r"\bE-\d{4,6}"}, words={"PROJECT": ["Blue Heron"]})
    case = (
        "é «STAFF:E-123456»은 «STAFF:E\u2011１２３４» «PROJECT:blue-heron», blue herons [STAFF-1]"
    )
    assert found(case, detector) == case


def test_a_pattern_that_would_backtrack_for_ever_still_answers():
    detector = Detector(patterns={"RUN": r"(a+)+b"})
    assert detector.find("a" * 50_000 + " aab") == [Span(50_001, 50_004, "RUN")]


@pytest.mark.parametrize("pattern", ["(", r"(a)\1", "a*", "(?<=a)b"])
def test_a_bad_pattern_is_an_error_that_names_its_kind(pattern):
    with pytest.raises(ConfigError, match="STAFF"):
        Detector(patterns={"STAFF": pattern})


@pytest.mark.parametrize("options", [{"regions": ["XX"]}, {"kinds": ["PHOEN"]}])
def test_an_unknown_region_or_kind_is_an_error(options):
    with pytest.raises(ConfigError, match=r"XX|PHOEN"):
        Detector(**options)


def test_only_the_chosen_kinds_are_found():
    case = "Maria Kovacs «EMAIL:a@example.com» 202-555-0143"
    assert found(case, Detector(kinds=["EMAIL"])) == case


def test_values_never_to_mask_stay_in_any_spelling():
    detector = Detector(never=["+1 800 555 0199", "help@example.com"])
    case = "(800) 555-0199, HELP@example.com, «EMAIL:self.help@example.com»"
    assert found(case, detector) == case
    assert detector.find("8005550199", "phone") == []


def test_a_plugin_adds_spans_but_none_on_a_token():
    detector = Detector(plugins=[Plugin(lambda text: [Span(0, len(text), "NOTE")])])
    case = "«NOTE:left» [PHONE-1] «NOTE:right»"
    assert found(case, detector) == case


@pytest.mark.parametrize("detect", [int, lambda text: [(0, 999, "NOTE")], lambda text: None])
def test_a_failing_plugin_refuses_without_showing_the_text(detect):
    with pytest.raises(EgressPolicyError) as caught:
        Detector(plugins=[Plugin(detect)]).find("fern-otter")
    assert caught.value.reason == "detector_failed"
    assert "fern" not in repr(caught.value)
    assert caught.value.__context__ is None


def test_threads_share_one_detector():
    detector = Detector(patterns={"STAFF": r"E-\d{4}"})
    texts = [f"{unmarked(case)}\n\nE-1234" for case in cases.ALL]
    expected = [detector.find(text) for text in texts]

    def work(number):
        detector.add_secret(f"thread-secret-{number}")
        assert detector.find(f"thread-secret-{number}")
        return [detector.find(text) for text in texts]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [expected] * 8

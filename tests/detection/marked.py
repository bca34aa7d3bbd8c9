"""Cases are written as text with each expected span marked: `call «PHONE:202-555-0143»`."""

import re

from exitgate.detection import Detector

DETECTOR = Detector()
_MARK = re.compile(r"«[A-Z_]+:|»")


def unmarked(case):
    return _MARK.sub("", case)


def marked(text, spans):
    for start, end, kind in reversed(spans):
        text = f"{text[:start]}«{kind}:{text[start:end]}»{text[end:]}"
    return text


def masked(text, spans):
    for start, end, kind in reversed(spans):
        text = f"{text[:start]}[{kind}-1]{text[end:]}"
    return text


def found(case, detector=DETECTOR, **options):
    """The case as the detector would mark it."""
    text = unmarked(case)
    return marked(text, detector.find(text, **options))

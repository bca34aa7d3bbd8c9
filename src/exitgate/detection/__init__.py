"""Text in, spans out."""

import functools

from exitgate.detection.custom import Plugin
from exitgate.detection.detector import Detector
from exitgate.detection.known import KnownValues
from exitgate.detection.spans import Span

__all__ = ["Detector", "KnownValues", "Plugin", "Span", "detect"]

_default = functools.cache(Detector)


def detect(text: str) -> list[Span]:
    """The personal values and secrets in `text`, by the built-in rules."""
    return _default().find(text)

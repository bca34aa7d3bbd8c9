"""Users' own kinds: plugins, and patterns, which RE2 runs so that none can backtrack."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from exitgate.detection.folding import encodable
from exitgate.detection.spans import Found, Span
from exitgate.errors import ConfigError, EgressPolicyError
from exitgate.tokens import KIND_NAME


class Plugin(Protocol):
    def detect(self, text: str) -> Iterable[Span]: ...


def run_plugins(plugins: Sequence[Plugin], text: str) -> list[Found]:
    found: list[Found] = []
    for plugin in plugins:
        try:
            spans = [(int(start), int(end), kind) for start, end, kind in plugin.detect(text)]
            if all(0 <= s < e <= len(text) and KIND_NAME.fullmatch(k) for s, e, k in spans):
                found += spans
                continue
            fault = "returned a span outside the text, or a kind that is not in capitals"
        except Exception as error:
            fault = f"raised {type(error).__name__}"
        # Raised out here, since the plugin's own error may quote the text.
        name = type(plugin).__name__
        raise EgressPolicyError("detector_failed", f"The detector {name} {fault}. Fix it.")
    return found


class Patterns:
    def __init__(self, patterns: Mapping[str, str]) -> None:
        self._patterns = [(kind, _compiled(kind, pattern)) for kind, pattern in patterns.items()]

    def scan(self, text: str, found: list[Found]) -> None:
        text = encodable(text)
        for kind, pattern in self._patterns:
            found += [(m.start(), m.end(), kind) for m in pattern.finditer(text) if m[0]]


def _compiled(kind: str, pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0]
        raise ConfigError(
            f"The pattern for {kind} cannot be used: "
            f"{cause.decode(errors='replace') if isinstance(cause, bytes) else cause}. "
            "Patterns are in RE2 syntax, which has no look-around and no back-references."
        ) from None
    if compiled.fullmatch(""):
        raise ConfigError(f"The pattern for {kind} matches empty text. Make it ask for more.")
    return compiled

"""Small editors for testing shapes without a store or the real detectors."""

import re

from exitgate import tokens
from exitgate.content.editor import Edit

_VALUE = re.compile(
    r"(?P<EMAIL>(?<![A-Za-z0-9._+-])[A-Za-z0-9._+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)"
    r"|(?P<PHONE>(?<!\d)(?:\+82[ -]10[ -]\d{4}[ -]\d{4}|\d{3}[ -]?555[ -]?\d{4})(?!\d))"
)


class Recording:
    """Changes nothing. `seen` holds (text, spot) and `dropped` holds (what, place)."""

    def __init__(self, passing=()):
        self.passing = set(passing)
        self.seen = []
        self.dropped = []
        self.calls = 0

    def edit(self, texts, spots):
        self.calls += 1
        pieces = list(zip(texts, spots, strict=True))
        self.seen += pieces
        found = (list(self.find(text, spot)) for text, spot in pieces)
        return {index: edits for index, edits in enumerate(found) if edits}

    def find(self, text, spot):
        return ()

    def passes(self, what):
        return what in self.passing

    def withheld(self, what, place):
        self.dropped.append((what, place))

    def spot_of(self, text):
        return next(spot for seen, spot in self.seen if seen == text)


class Masking(Recording):
    """Masks e-mail addresses, 555 and +82 phone numbers, and the given people's names."""

    def __init__(self, names=(), passing=()):
        super().__init__(passing)
        people = "|".join(map(re.escape, names)) or "(?!)"
        self.pattern = re.compile(f"{_VALUE.pattern}|(?P<PERSON>{people})")
        self.tokens = {}

    def find(self, text, spot):
        for match in self.pattern.finditer(text):
            if match[0] not in self.tokens:
                kind = match.lastgroup
                number = 1 + sum(token.startswith(f"[{kind}-") for token in self.tokens.values())
                self.tokens[match[0]] = tokens.spell(kind, number)
            yield Edit(*match.span(), self.tokens[match[0]])

    def restoring(self):
        """The editor that undoes this one."""
        return Restoring({token: value for value, token in self.tokens.items()})


class Restoring(Recording):
    """Puts back the given values, by token, for a receiver who may have everything."""

    def __init__(self, values, passing=("picture", "thumbnail", "object")):
        super().__init__(passing)
        self.values = values

    def find(self, text, spot):
        for mention in tokens.mentions(text):
            if mention.token in self.values:
                yield Edit(mention.start, mention.end, self.values[mention.token])

"""Masking and restoring a file as the product does, with the small editors."""

from urllib.parse import urlsplit

from exitgate.content.embedded import Decoding
from exitgate.content.files import rewrite_bytes
from tests.content.editors import Masking, Recording, Restoring

PHONE = "202-555-0143"
EMAIL = "pat@example.com"
NAME = "Mira Holt"


def rewrite(data, name, editor):
    """Text in, text out; bytes in, bytes out."""
    if isinstance(data, str):
        return rewrite(data.encode(), name, editor).decode()
    return rewrite_bytes(data, Decoding(editor), name)


def mask(data, name):
    return rewrite(data, name, Masking([NAME]))


def restore(data, name, value):
    return rewrite(data, name, Restoring({"[PERSON-1]": value}))


def round_trip(data, name, names=(NAME,)):
    """The masked file, and that file restored."""
    editor = Masking(names)
    masked = rewrite(data, name, editor)
    return masked, rewrite(masked, name, editor.restoring())


def shown(data, name):
    editor = Recording()
    assert rewrite(data, name, editor) == data
    return editor


class RestoringForOneHost(Restoring):
    """Restores `[PHONE-1]` in text, and in links only to good.example."""

    def __init__(self):
        super().__init__({"[PHONE-1]": PHONE})

    def find(self, text, spot):
        if spot.role == "url":
            try:
                host = urlsplit(text).hostname
            except ValueError:
                host = None
            if host != "good.example":
                return ()
        return super().find(text, spot)

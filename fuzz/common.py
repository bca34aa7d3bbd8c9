"""What every fuzz target shares: caps on time and memory, and the rule for any input.

An input gives a checked result or a clear refusal. Anything else is a finding, saved in the
current folder. A target runs for a minute unless libFuzzer's own flags say otherwise:

    pip install atheris
    python -m fuzz.formats -max_total_time=120
    python -m fuzz.formats crash-1f2e...          # replay a finding
"""

import sys
import tempfile
from pathlib import Path

import atheris

SECONDS = 60
SECONDS_PER_INPUT = 20
MEMORY_MB = 1536


def instrumented():
    """Import the modules under test inside `with instrumented():`, lazy ones too."""
    return atheris.instrument_imports(include=["exitgate"])


def checked(data, name, editor, *, may_be_corrupt=True):
    """The rewritten file, or None after a clear refusal.

    A parser's own exception becomes `corrupt_file`, so a shape that reads any input at all passes
    `may_be_corrupt=False` to have its crashes count.
    """
    from exitgate.content.embedded import Decoding
    from exitgate.content.files import rewrite_bytes
    from exitgate.errors import UnreadableContent

    try:
        return rewrite_bytes(data, Decoding(editor), name)
    except UnreadableContent as refusal:
        assert refusal.remedy and refusal.__context__ is None
        assert may_be_corrupt or refusal.reason != "corrupt_file", refusal
        return None


def run(test_one, seeds, *, max_len=4096, words=()):
    """Call `test_one(data)` on mutations of `seeds` (bytes), which may gain any of `words`."""
    with tempfile.TemporaryDirectory() as folder:
        corpus, dictionary = Path(folder, "corpus"), Path(folder, "words")
        corpus.mkdir()
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)
        spelt = ("".join(f"\\x{byte:02x}" for byte in word) for word in words or [b"0"])
        dictionary.write_text("".join(f'"{word}"\n' for word in spelt))
        flags = [
            f"-max_total_time={SECONDS}",
            f"-timeout={SECONDS_PER_INPUT}",
            f"-rss_limit_mb={MEMORY_MB}",
            f"-max_len={max_len}",
            f"-dict={dictionary}",
        ]
        given = sys.argv[1:]
        replaying = any(not argument.startswith("-") for argument in given)
        atheris.Setup(
            [sys.argv[0], *flags, *given, *([] if replaying else [str(corpus)])], test_one
        )
        atheris.Fuzz()

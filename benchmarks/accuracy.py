"""Recall, precision and false alarms of `detect` with default settings, on labelled sets.

    python -m benchmarks.accuracy FOLDER [--json]

FOLDER holds the sets as JSON lines, and their scorer, score.py.
"""

import runpy
import sys
from pathlib import Path

from benchmarks.harness import report
from exitgate.detection import detect

ENGLISH = ("presidio_synth", "business_docs")
#: A figure's name, its sets, and its row in the scorer's result.
FIGURES = [
    ("english_fixed", ENGLISH, "fixed_format"),
    ("english_person", ENGLISH, "PERSON"),
    ("english_address", ENGLISH, "ADDRESS"),
    ("english_birth_date", ENGLISH, "DATE_OF_BIRTH"),
    ("english_secret", ENGLISH, "SECRET"),
    ("wnut17_person", ("wnut17",), "PERSON"),
    ("tool_results", ("tool_results",), "all"),
    ("korean_fixed", ("korean_docs",), "fixed_format"),
    ("korean_person", ("korean_docs",), "PERSON"),
    ("korean_address", ("korean_docs",), "ADDRESS"),
    ("klue_person", ("klue_ner",), "PERSON"),
]


def measure(folder):
    scorer = runpy.run_path(str(folder / "score.py"))

    def scored(sets):
        gold = [row for name in sets for row in scorer["load"](folder / f"{name}.jsonl")]
        found = [{"spans": [span._asdict() for span in detect(row["text"])]} for row in gold]
        return scorer["score"](gold, found)

    figures = {}
    for name, sets, row in FIGURES:
        result = scored(sets)
        for measure in ("recall", "precision"):
            figures[f"{name}_{measure}"] = (result["kinds"] | result["totals"])[row][measure]
    figures["english_overmask"] = scored(ENGLISH)["overmask"]
    figures["clean_false_alarms_per_100kb"] = scored(("clean",))["false_alarms_per_100kb"]
    return figures


if __name__ == "__main__":
    folders = [argument for argument in sys.argv[1:] if argument != "--json"]
    if len(folders) != 1:
        raise SystemExit(__doc__)
    report(measure(Path(folders[0])))

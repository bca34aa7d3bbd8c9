"""Detection's speed beside datafog and Presidio, its growth with size, and its start-up time.

    python -m benchmarks.detection [FOLDER] [--json]

FOLDER holds the labelled English sets; without it, the documents are made up. Times are CPU time.
"""

import html
import json
import pydoc_data.topics
import random
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.harness import best_seconds, peer_python, report
from benchmarks.presidio_env import presidio_python
from exitgate.detection import Detector, KnownValues

MB = 1_000_000
NOTE = (
    "Thanks for getting back to us about the delayed order. We have checked with the warehouse, "
    "and the parcel should leave on Monday. If anything else comes up, just reply to this message. "
)
TICKET = (
    f"{NOTE * 2}Please call Maria Kovacs on 202-555-0143. {NOTE * 2}"
    f"Her address is maria.kovacs@example.com. {NOTE}"
)
COLUMNS = "id phone email status amount date product sku quantity region"
#: Where a machine keeps English text, beside Python's manual and docstrings.
LIBRARY = ("common-licenses/*", "vim/vim*/doc/*.txt", "perl/*/pod/*.pod", "doc/**/*.html")
#: For each, what to import and set up, and a function `find` of one text.
SETUPS = {
    "exitgate": "import exitgate; find = exitgate.detect",
    "exitgate_fixed": "from exitgate.detection import Detector; d = Detector()\n"
    "find = lambda text: d.find(text, guess=False)",
    "datafog": "import datafog; find = lambda text: datafog.scan(text, engine='regex')",
    # tldextract would fetch the public suffix list; it has a copy of its own.
    "presidio": "import tldextract\n"
    "tldextract.extract = tldextract.TLDExtract(suffix_list_urls=())\n"
    "from presidio_analyzer import AnalyzerEngine; engine = AnalyzerEngine()\n"
    "find = lambda text: engine.analyze(text, language='en')",
}
TIMER = """
import json, sys, time
texts, repeat = json.load(sys.stdin)
for text in texts[:50]:
    find(text[:2000])
times = []
for _ in range(repeat):
    started = time.process_time()
    for text in texts:
        find(text)
    times.append(time.process_time() - started)
print(min(times))
"""


def seconds(work, repeat=3):
    return best_seconds(work, repeat=repeat, clock=time.process_time)


def speed(python, name, texts, repeat):
    """Megabytes a second, in a process of its own."""
    command = [python, "-c", SETUPS[name] + TIMER]
    took = subprocess.check_output(command, input=json.dumps([texts, repeat]), text=True)
    return sum(len(text.encode()) for text in texts) / MB / float(took.split()[-1])


def start_up(python, code):
    timed = f"import time; t = time.process_time(); {code}; print(time.process_time() - t)"
    return min(float(subprocess.check_output([python, "-c", timed])) for _ in range(3))


def documents(folder):
    if not folder:
        return [TICKET[: 200 + 4 * size] for size in range(200)]
    sets = (Path(folder) / f"{name}.jsonl" for name in ("presidio_synth", "business_docs"))
    return [json.loads(line)["text"] for path in sets for line in path.open(encoding="utf-8")]


def manual():
    return "\n".join(pydoc_data.topics.topics.values())


def writings():
    yield manual()
    for path in (path for glob in LIBRARY for path in sorted(Path("/usr/share").glob(glob))):
        text = path.read_text(errors="replace") if path.is_file() else ""
        if path.suffix == ".html":
            text = html.unescape(
                re.sub("<[^>]*>", "", "\n\n".join(re.findall("(?s)<p>(.*?)</p>", text)))
            )
        yield text
    for path in sorted(Path(random.__file__).parent.glob("*.py")):
        yield from re.findall(r'(?s)"""(.*?)"""', path.read_text(errors="replace"))


def prose():
    """Up to 10 MB of real paragraphs, each once: 20 words or more, and nine tenths letters."""
    paragraphs = {}
    for text in writings():
        for paragraph in re.split(r"\n\s*\n", text):
            signs = "".join(words := paragraph.split())
            if len(words) >= 20 and sum(map(str.isalpha, signs)) >= 0.9 * len(signs):
                paragraphs[" ".join(words)] = None
    return "\n\n".join(paragraphs)[: 10 * MB]


def beside_peers(folder):
    datafog, presidio, texts = peer_python("datafog"), presidio_python(), documents(folder)
    # In turns, so that a busy moment does not fall on one of them alone.
    racers = (sys.executable, "exitgate", 10), (datafog, "datafog", 10), (presidio, "presidio", 1)
    turns = [[speed(python, name, texts, n) for python, name, n in racers] for _ in range(3)]
    ours, theirs, slowest = map(max, zip(*turns, strict=True))
    real = prose()
    fixed = {"prose_unrepeated_mb": len(real) / MB}
    # The manual as it is has tables and source code too. A text under 10 MB is repeated.
    for name, text in (("prose", real), ("manual", manual())):
        long = [(text * (10 * MB // len(text) + 1))[: 10 * MB]]
        fixed[f"fixed_formats_{name}_mb_per_s"] = fast = speed(
            sys.executable, "exitgate_fixed", long, 5
        )
        fixed[f"fixed_formats_{name}_times_datafog"] = fast / speed(datafog, "datafog", long, 2)
    first = start_up(sys.executable, f"import exitgate; exitgate.detect({TICKET!r})")
    return {
        "all_kinds_mb_per_s": ours,
        "all_kinds_times_datafog": ours / theirs,
        "all_kinds_times_presidio": ours / slowest,
        **fixed,
        "import_and_first_detect_s": first,
        "share_of_presidio_import": first / start_up(presidio, "import presidio_analyzer"),
    }


def table(rows):
    pick = random.Random(0)
    header = COLUMNS.split()
    cells = [
        cell
        for row in range(rows)
        for cell in (
            str(row),
            f"202-{200 + row // 10_000}-{row % 10_000:04}",
            f"user{row}@example.com",
            pick.choice(("open", "shipped", "closed")),
            f"{pick.uniform(1, 999):.2f}",
            f"2026-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}",
            pick.choice(("Desk Lamp", "Office Chair", "Water Bottle")),
            f"SKU-{pick.randrange(10**6):06}",
            str(pick.randint(1, 20)),
            pick.choice(("North", "South", "East", "West")),
        )
    ]
    return cells, header * rows


def small_things():
    detector, (cells, cues) = Detector(), table(100_000)
    values = [("PHONE", phone) for phone in cells[1::10]] + [("EMAIL", e) for e in cells[2::10]]
    known = KnownValues(detector)

    def ticket_us(**options):
        return 1000 * seconds(lambda: [detector.find(TICKET, **options) for _ in range(1000)])

    return {
        "find_1kb_us": ticket_us(),
        "million_cells_s": seconds(lambda: detector.find_many(cells, cues)),
        "add_200k_known_s": seconds(lambda: known.add_many(values), 1),
        "first_find_after_adding_s": seconds(lambda: known.find(TICKET), 1),
        "find_1kb_with_200k_known_us": ticket_us(known=known),
    }


def growth():
    """The time for 10 MB over ten times that for 1 MB: 1 is linear."""
    detector, figures = Detector(), {}
    units = {"digits": "7", "at_signs": "@", "capitalised": "Alpha Bravo Maria ", "one_line": NOTE}
    for name, unit in units.items():
        small, large = (unit * (size // len(unit)) for size in (MB, 10 * MB))
        took = seconds(lambda text=large: detector.find(text), 1)
        figures[f"10mb_{name}_s"] = took
        figures[f"10mb_{name}_growth"] = took / 10 / seconds(lambda text=small: detector.find(text))
    return figures


if __name__ == "__main__":
    folder = next((argument for argument in sys.argv[1:] if argument != "--json"), None)
    report(beside_peers(folder) | small_things() | growth())

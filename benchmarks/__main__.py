"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all, each in its own process.

`--data=FOLDER` gives `accuracy` and `detection` labelled text, which is not in this repository.
"""

import subprocess
import sys
from pathlib import Path

scripts = sorted(Path(__file__).parent.glob("[!_]*.py"))
known = [s.stem for s in scripts if "report(" in s.read_text() and s.stem != "harness"]
names = [word for word in sys.argv[1:] if not word.startswith("-")]
data = [word.removeprefix("--data=") for word in sys.argv[1:] if word.startswith("--data=")]
options = [word for word in sys.argv[1:] if word.startswith("-") and "--data=" not in word]
if unknown := set(names) - set(known):
    sys.exit(f"No benchmark {min(unknown)}. There are: {', '.join(known)}.")
failed = []
for name in names or [name for name in known if data or name != "accuracy"]:
    print(f"== {name}", file=sys.stderr, flush=True)
    folder = data if name in ("accuracy", "detection") else []
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *folder, *options]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)

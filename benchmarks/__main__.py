"""`python -m benchmarks [NAME...]` runs the named benchmarks, or all, each in its own process."""

import subprocess
import sys
from pathlib import Path

scripts = sorted(Path(__file__).parent.glob("[!_]*.py"))
known = [script.stem for script in scripts if '__name__ == "__main__"' in script.read_text()]
names = [word for word in sys.argv[1:] if not word.startswith("-")]
options = [word for word in sys.argv[1:] if word.startswith("-")]
if unknown := set(names) - set(known):
    sys.exit(f"No benchmark {min(unknown)}. There are: {', '.join(known)}.")
failed = []
for name in names or known:
    print(f"== {name}", file=sys.stderr, flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)

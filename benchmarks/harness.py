"""What every benchmark shares: peers in their own environments, timing, and the result line."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

#: No peer may call home or fetch anything while it is measured.
QUIET = {
    "DO_NOT_TRACK": "1",
    "DATAFOG_NO_TELEMETRY": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_TELEMETRY": "False",
}
os.environ.update(QUIET)
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # start-up is timed without compiling


def peer_python(name):
    """The interpreter of an environment that holds the pins in `benchmarks/peers/NAME.txt`."""
    pins = ROOT / "benchmarks" / "peers" / f"{name}.txt"
    home = ROOT / ".peers" / name
    installed = home / "pins.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        uv = [sys.executable, "-m", "uv", "-q"]
        subprocess.run([*uv, "venv", "--allow-existing", "-p", sys.executable, home], check=True)
        install = [*uv, "pip", "install", "--compile-bytecode", "-p", home, "-r", pins]
        subprocess.run(install, check=True)
        installed.write_text(pins.read_text())
    return home / "bin" / "python"


def best_seconds(work, *, repeat=5, clock=time.perf_counter):
    """The least time that `work()` took, which is the one least disturbed by other load."""
    times = []
    for _ in range(repeat):
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)


def report(figures):
    """Print a flat dict of figures: a table (not with `--json`), then JSON as the last line."""
    figures = {k: float(f"{v:.4g}") if isinstance(v, float) else v for k, v in figures.items()}
    if "--json" not in sys.argv:
        width = max(map(len, figures))
        for name, value in figures.items():
            print(f"{name:<{width}}  {value}")
    print(json.dumps(figures))

"""Presidio with its default model, en_core_web_lg, in an environment of its own."""

import shutil
import subprocess

from benchmarks.harness import ROOT, peer_python

MODEL = "en_core_web_lg"


def presidio_python():
    """An interpreter in which `AnalyzerEngine()` works without fetching anything."""
    python = peer_python("presidio")
    add_model(python)
    return python


def add_model(python):
    """Make the model importable by `python`, whose environment must hold spaCy 3.8."""
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = subprocess.check_output([python, "-c", where], text=True).strip()
    (ROOT / packages / f"{MODEL}.pth").write_text(f"{_model_folder()}\n")


def _model_folder():
    # PyPI does not carry spaCy's models; conda-forge does.
    home = ROOT / ".peers" / MODEL
    if not any(home.glob(f"**/{MODEL}/meta.json")):
        if not shutil.which("micromamba"):
            raise SystemExit(f"Fetching {MODEL} from conda-forge needs micromamba on the PATH.")
        create = ["micromamba", "create", "-qy", "--no-deps", "-c", "conda-forge", "-p", home]
        subprocess.run([*create, f"spacy-model-{MODEL}=3.8.0"], check=True, stdout=subprocess.PIPE)
    return next(home.glob(f"**/{MODEL}/meta.json")).parent.parent

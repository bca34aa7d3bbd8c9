"""`exitgate lint`: keep model vendors' SDKs in the few modules that route them through the gate."""

import ast
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from exitgate.cli.common import new_app, visible
from exitgate.errors import ConfigError

#: By the name that is imported. Each reaches a hosted model, or is a wrapper made for one vendor.
SDKS = (
    "ai21", "anthropic", "azure.ai.inference", "cerebras.cloud", "claude_agent_sdk", "cohere",
    "dashscope", "fireworks", "google.ai.generativelanguage", "google.cloud.aiplatform",
    "google.genai", "google.generativeai", "groq", "langchain_anthropic", "langchain_aws",
    "langchain_cohere", "langchain_google_genai", "langchain_google_vertexai", "langchain_groq",
    "langchain_mistralai", "langchain_ollama", "langchain_openai", "litellm", "mistralai",
    "ollama", "openai", "replicate", "together", "vertexai", "voyageai", "xai_sdk", "zhipuai",
)  # fmt: skip
_IMPORTERS = ("import_module", "__import__")
_NOT_YOURS = ("node_modules", "site-packages", "__pycache__")

app = new_app()


@app.command()
def lint(
    paths: Annotated[list[Path], typer.Argument(help="Python files, or folders of them.")],
    allow: Annotated[
        list[Path] | None, typer.Option(help="A file or folder that may import them.")
    ] = None,
    sdk: Annotated[list[str] | None, typer.Option(help="A further module to look for.")] = None,
) -> None:
    """Fail on a model vendor's SDK imported outside the allowed modules."""
    for path in (*paths, *(allow or ())):
        if not path.exists():
            raise ConfigError(f"There is no {visible(path)}.")
    allowed = [path.resolve() for path in allow or ()]
    sdks = (*SDKS, *(sdk or ()))
    files = [
        file
        for file in dict.fromkeys(file for path in paths for file in _python_files(path))
        if not (allowed and any(map(file.resolve().is_relative_to, allowed)))
    ]
    found = [f"{file}:{line}: {what}" for file in files for line, what in problems(file, sdks)]
    for problem in found:
        print(visible(problem))
    if found:
        print("Call models through the gate, or name the module that may with --allow.")
        raise typer.Exit(1)
    print(f"No vendor's SDK is imported in {len(files)} file{'s' * (len(files) != 1)}.")


def problems(file: Path, sdks: Sequence[str] = SDKS) -> list[tuple[int, str]]:
    """Each line that imports one. A file that might, and cannot be read, is a problem too."""
    try:
        source = file.read_bytes()
        # Parsing is the cost. Python folds look-alike letters in names, so only ASCII is sure.
        words = "|".join(re.escape(name.rpartition(".")[2]) for name in sdks)
        if source.isascii() and not re.search(
            f"\0|{words}|{'|'.join(_IMPORTERS)}".encode(), source
        ):
            return []
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return [(getattr(error, "lineno", 1) or 1, f"cannot be read ({type(error).__name__})")]
    found = {
        (line, f"imports {sdk}")
        for line, module in _imports(tree)
        for sdk in sdks
        if f"{module}.".startswith(f"{sdk}.")
    }
    return sorted(found)


def _imports(tree: ast.AST) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ((node.lineno, f"{node.module}.{alias.name}") for alias in node.names)
        elif isinstance(node, ast.Call):
            called = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
            given = [*node.args[:1], *(word.value for word in node.keywords if word.arg == "name")]
            if called in _IMPORTERS and given and isinstance(given[0], ast.Constant):
                yield node.lineno, str(given[0].value)


def _python_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(
            name
            for name in folders
            if not (
                name[0] == "." or name in _NOT_YOURS or Path(folder, name, "pyvenv.cfg").exists()
            )
        )
        yield from (Path(folder, name) for name in sorted(names) if name.endswith((".py", ".pyw")))

"""The names that a module imports under `if TYPE_CHECKING:`, read from its source.

Nothing is imported, since that would run code which the program chose not to. A name is found only
if its own module is loaded anyway.
"""

import ast
import inspect
import sys
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from types import ModuleType
from typing import Any


def loaded_names(module: ModuleType) -> dict[str, Any]:
    names = {}
    for name, source, attribute in _imports(module):
        with suppress(KeyError):
            names[name] = vars(sys.modules[source])[attribute] if attribute else sys.modules[source]
        if name not in names and source.partition(".")[0] in sys.stdlib_module_names and attribute:
            names[name] = object  # whatever it is, it holds no tag
    return names


@cache
def _imports(module: ModuleType) -> list[tuple[str, str, str]]:
    """Each name, with its module, and its name there unless it is that module."""
    found = []
    with suppress(OSError, TypeError, SyntaxError, ImportError):
        for block in ast.parse(inspect.getsource(module)).body:
            if not (isinstance(block, ast.If) and "TYPE_CHECKING" in ast.unparse(block.test)):
                continue
            for line in block.body:
                if isinstance(line, ast.ImportFrom):
                    written = "." * line.level + (line.module or "")
                    source = resolve_name(written, module.__package__)
                    found += [(a.asname or a.name, source, a.name) for a in line.names]
                elif isinstance(line, ast.Import):
                    tops = ((a, a.name.partition(".")[0]) for a in line.names)
                    found += [(a.asname or top, a.name if a.asname else top, "") for a, top in tops]
    return found

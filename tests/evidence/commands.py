import shlex
from importlib import import_module

from typer.testing import CliRunner

from exitgate.cli import COMMANDS


def command(line, status=0):
    """Run a command in this process, which is ten times quicker than starting one."""
    words = shlex.split(line)
    app = import_module(f"exitgate.cli.{COMMANDS[words[0]][0]}").app
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result

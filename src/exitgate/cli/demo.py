"""`exitgate demo`: run the agent for two users, and show what each receiver really got."""

import email
import email.policy
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from exitgate.cli.common import counts, new_app, visible
from exitgate.content.table import read_table
from exitgate.demo import agent as demo_agent
from exitgate.demo import receivers
from exitgate.demo.agent import KIM, LEE, Agent, Shift, write_policy
from exitgate.demo.workbook import read_workbook
from exitgate.errors import ConfigError, MissingExtra
from exitgate.exits.file import opened
from exitgate.gate import Gate

app = new_app()

_SHOWN_ROWS = 3
_LONGEST_LINE = 240


@app.command()
def demo(
    tickets: Annotated[Path | None, typer.Argument(help="Your own CSV, with any columns.")] = None,
    model_url: Annotated[str, typer.Option(help="A real OpenAI-compatible API to ask.")] = "",
    model: Annotated[str, typer.Option(help="The model's name there.")] = "",
    key_env: Annotated[str | None, typer.Option(help="The variable that holds its key.")] = None,
    keep: Annotated[Path | None, typer.Option(help="A new folder for store and reports.")] = None,
    console: Annotated[bool, typer.Option("--console", help="Then serve the console.")] = False,
    port: Annotated[int, typer.Option(help="The console's port.")] = 8787,
) -> None:
    """Run a support agent through the real gate. It needs no API key and no input."""
    if bool(model_url) != bool(model):
        raise ConfigError("For a real model, give both --model-url and --model.")
    with opened(tickets or Path(demo_agent.__file__).with_name("tickets.csv")) as file:
        rows = read_table(file.read())
    if not rows:
        raise ConfigError("The CSV has no tickets: it needs a header and at least one row.")
    with ExitStack() as stack:
        folder = (
            _new_folder(keep) if keep else Path(stack.enter_context(tempfile.TemporaryDirectory()))
        )
        vendor = stack.enter_context(receivers.listening(receivers.Model))
        mail = stack.enter_context(receivers.listening(receivers.Mail))
        vendor.forward_to = model_url
        write_policy(folder / "exitgate.yaml", vendor.port, model or "scripted", key_env)
        gate = stack.enter_context(Gate(folder / "exitgate.yaml", folder / "store.db", home=folder))
        agent = Agent(gate, folder, rows, mail.port)
        shifts = [agent.work(user, "triage") for user in (LEE, KIM)]
        for shift in shifts:
            gate.approve(shift.approval_id, by=KIM)
            agent.send_approved(shift)

        screen = Console(highlight=False, markup=False)
        whose = f"your {len(rows)}" if tickets else f"{len(rows)} made-up"
        screen.print(f"A support agent works on {whose} tickets, once for each user.")
        scripted = "a scripted local server, not a real model"
        screen.print(f"The model is {visible(model) or scripted}. The gate is the real one.")
        screen.print(_side_by_side(gate, shifts, vendor.received, mail.received))
        screen.print(_ledger(gate))
        entries, problem = gate.ledger.verify()
        screen.print(problem or f"All {entries} ledger entries verify.")
        if console:
            _serve(gate, agent, port)


def _new_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True)
    except OSError as error:
        raise ConfigError(f"Cannot make the folder {path}: {error.strerror}.") from None
    return path.absolute()


def _side_by_side(gate: Gate, shifts: list[Shift], asked: list[bytes], mails: list[bytes]) -> Table:
    got = {
        "model vendor": [_prompt(request) for request in asked],
        "answer": [gate.answer(shift.answer_id).view(shift.user) for shift in shifts],
        "workbook": [_first_rows(read_workbook(shift.report)[1:]) for shift in shifts],
        "mail, after kim approved": [_mail(message) for message in mails],
    }
    table = Table(title="What each receiver got", box=box.ROUNDED, show_lines=True, expand=True)
    table.add_column("", style="bold", width=9)
    table.add_column("lee, who may not see originals", ratio=1, overflow="fold")
    table.add_column("kim, who may", ratio=1, overflow="fold")
    for receiver, texts in got.items():
        cells = [Text(visible(text)) for text in texts]
        for cell in cells:
            cell.highlight_regex(r"\[[A-Z_]+-[\d.]+\]", "bold green")
        table.add_row(receiver, *cells)
    return table


def _prompt(request: bytes) -> str:
    return _first_rows([list(ticket.values()) for ticket in receivers.tickets_in(request)])


def _first_rows(rows: list[list[str]]) -> str:
    lines = [" | ".join(filter(None, row)).replace("\n", " ") for row in rows[:_SHOWN_ROWS]]
    lines = [line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…" for line in lines]
    more = len(rows) - len(lines)
    return "\n".join([*lines, f"… and {more} more"] if more else lines)


def _mail(data: bytes) -> str:
    message = email.message_from_bytes(data, policy=email.policy.default)
    return "\n".join([f"To: {message['To']}", *message.get_content().splitlines()])


def _ledger(gate: Gate) -> Table:
    title = "The ledger, which holds no values"
    table = Table("user", "exit", "decision", "masked", "restored", title=title, box=box.SIMPLE)
    for entry in gate.ledger.entries():
        by = f" by {entry['by']}" if "by" in entry else ""
        kinds = counts(entry.get("masked")), counts(entry.get("restored"))
        table.add_row(
            entry["user"], entry["sink"] or entry["target"], entry["decision"] + by, *kinds
        )
    return table


def _serve(gate: Gate, agent: Agent, port: int) -> None:
    try:
        from exitgate.server.console.demo import serve
    except ImportError:
        raise MissingExtra("server", "The console") from None
    waiting = [agent.work(KIM, "evening-triage")]

    def send_once_approved() -> None:
        if waiting and gate.wait(waiting[0].approval_id, 0) == "approved":
            agent.send_approved(waiting.pop())
            print("The approved mail reached the demo's mail server.", flush=True)

    serve(gate, [KIM, LEE], port, send_once_approved)

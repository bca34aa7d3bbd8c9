"""`exitgate report`."""

from pathlib import Path
from typing import Annotated

import typer

from exitgate.cli.common import PolicyOption, TenantOption, new_app, open_gate
from exitgate.cli.ledger import Since, Until, progress, writing
from exitgate.evidence import report as evidence
from exitgate.evidence.filters import Filter, scan
from exitgate.evidence.follow import Chain
from exitgate.evidence.pages import when
from exitgate.evidence.totals import Tally

app = new_app()


@app.command()
def report(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="FILE.html, or FILE.svg for the diagram alone.")
    ] = Path("exitgate-report.html"),
    tenant: TenantOption = None,
    since: Since = None,
    until: Until = None,
    policy: PolicyOption = None,
) -> None:
    """Write one HTML page for a security review. Exit status 1 if the ledger is broken."""
    wanted = Filter.of(tenant=tenant, since=since, until=until)
    gate, tally = open_gate(policy), Tally()
    with writing(output) as file:
        checkpoint = gate.ledger.checkpoint()
        with progress(gate.ledger, "Verifying") as reached:
            checked, problem = gate.ledger.verify(progress=reached)
        with progress(gate.ledger, "Counting") as reached:
            for entry in scan(gate.ledger, wanted, last=checked):
                tally.count(entry)
                reached(entry["seq"])
        period = f"from {when(wanted.since) if since else 'the first entry'}"
        period += f" to {when(wanted.until) if until else 'now'}"
        chain = Chain(checked, 0, 0, problem or "")
        about = {
            "tenant": tenant,
            "period": period,
            "chain": chain._asdict(),
            "checkpoint": checkpoint,
        }
        render = evidence.svg if output.suffix.lower() == ".svg" else evidence.page
        file.write(render(evidence.facts(gate.policy, tally, **about)).encode())
    print(f"Wrote {output}." + (f" The ledger is broken: {problem}." if problem else ""))
    raise typer.Exit(1 if problem else 0)

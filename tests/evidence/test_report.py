from pathlib import Path

import lxml.etree
import lxml.html

from tests.evidence.commands import command
from tests.evidence.office import ORIGINALS, append, eve, execute, kim
from tests.support import EMAIL, python

MARKUP = "<img src=//x.example onerror=alert(1)>"


def rows(page, heading):
    table = page.xpath(f"//h2[.='{heading}']/following::table[1]")[0]
    return [" ".join(" ".join(row.itertext()).split()) for row in table.xpath("tr")]


def test_the_report_answers_a_security_review_without_values(office):
    office.work(kim)
    office.work(eve)
    policy = Path("exitgate.yaml")
    policy.write_text(policy.read_text().replace('"*@example.com"', f'"{EMAIL}"'))
    command("report -o review.html --tenant acme")
    text = Path("review.html").read_text()
    page = lxml.html.fromstring(text)
    (vendor,) = (row for row in rows(page, "Which fields went to whom") if "vendor_eu" in row)
    assert "PII_TOKENIZED ticket.body none" in vendor
    assert rows(page, "Model routes, retention and training")[0].endswith("0 days opted out 1")
    assert "refused post_note It holds a secret. 1" in rows(page, "Holds and refusals")
    assert rows(page, "Decisions by people") == ["kim 1 0 0 0"]
    drawn = set(page.xpath("//svg//text/text()"))
    assert drawn >= {"crm", "TENANT_PRIVATE", "phone: PHONE", "model", "vendor_eu", "example.com"}
    assert "chain verifies" in text
    assert not page.xpath("//*[@src or @href] | //script")
    assert not any(value in text for value in (*ORIGINALS, "rival"))


def test_names_stay_text_in_the_page_and_the_diagram(make_gate):
    entry = {"target": MARKUP, "sources": [f"{MARKUP}\0"], "fields": {MARKUP: "PII"}}
    append(make_gate(), [entry, *({"target": f"tool{n}"} for n in range(30))])
    command("report")
    command("report -o flow.svg")
    page = lxml.html.parse("exitgate-report.html").getroot()
    assert MARKUP in page.text_content()
    assert not page.xpath("//img")
    assert "and 19 more, in the tables" in lxml.etree.parse("flow.svg").xpath("string()")


def test_a_report_on_a_changed_ledger_says_so_and_fails(make_gate):
    gate = make_gate()
    append(gate, [{"bytes": 9}] * 2)
    execute(gate, "UPDATE ledger SET body = 'torn' WHERE seq = 1")
    command("report", status=1)
    assert "broken: entry 1 was changed" in Path("exitgate-report.html").read_text()


def test_the_report_of_an_empty_store_needs_no_server_extra():
    python(
        "import sys; sys.modules.update(starlette=None, uvicorn=None, aiohttp=None)\n"
        "sys.argv = ['exitgate', 'report']; from exitgate.cli import main; main()"
    )
    assert "Nothing was sent" in Path("exitgate-report.html").read_text()

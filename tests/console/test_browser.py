from pathlib import Path

import pytest
from playwright.sync_api import expect

from exitgate import ApprovalRequired, User
from tests.evidence.office import ORIGINALS, ana, kim, lee
from tests.support import EMAIL, NAME, PHONE

MARKUP = "<img src=x onerror=alert(1)>\"'><b id=planted>"
expect.set_options(timeout=20_000)


def tab_to(page, name):
    for _ in range(30):
        page.keyboard.press("Tab")
        if name in page.evaluate(
            "(document.activeElement.labels?.[0] ?? document.activeElement).innerText"
        ):
            return
    raise AssertionError(f"the keyboard does not reach {name}")


def test_a_mail_approved_by_keyboard_arrives_exactly_as_previewed(site, visit):
    page = visit(kim)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    body = "\n  Dear [PERSON-1],\n\n\tcall [PHONE-1] &amp; say <hi> 안녕 😀 "
    id = site.hold_mail(body=body, attachments=[str(site.export())])
    expect(page.get_by_role("link", name="send_email to example.com")).to_be_visible()  # no reload
    tab_to(page, "send_email")
    page.keyboard.press("Enter")

    shown = {n: page.locator(f"[data-field={n}]").text_content() for n in ("to", "subject", "body")}
    assert page.locator("[data-field=body] mark").all_text_contents() == [NAME, PHONE]
    attached = page.locator(".file").text_content().encode()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").press("Enter")
    tab_to(page, "Reason")
    page.keyboard.type("Checked")
    tab_to(page, "Approve")
    assert site.mails == []
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Approved")

    site.gate.run(kim, "chat-7").resume(id)
    assert site.mails == [shown | {"files": {"refunds.csv": attached}}]
    assert shown["to"] == EMAIL
    assert Path(download.value.path()).read_bytes() == attached
    (entry,) = site.gate.ledger.entries(decision="approved")
    assert (entry["by"], entry["note"]) == ("kim", "Checked")


def test_a_reader_without_permission_never_receives_an_original(site, visit):
    answer, held = site.work(kim), site.hold_mail(attachments=[str(site.export())])
    answer.share(ana)
    site.work(ana, "own")
    page, received = visit(ana), []

    def keep(route):
        response = route.fetch()
        received.append(response.body() + repr(response.headers).encode())
        route.fulfill(response=response)

    page.route("**/*", keep)
    page.goto(f"/console/answers/{answer.id}")
    expect(page.locator(".text")).to_contain_text("Call [PHONE-1]")
    assert page.locator("button.token").count() == 0
    page.locator(".token").first.evaluate("t => { t.dataset.token = t.textContent; t.click() }")
    expect(page.locator(".notice")).to_contain_text("You may not see")
    page.goto(f"/console/approvals/{held}")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.goto("/console/runs/own")
    file = page.get_by_role("link", name="refunds.csv").get_attribute("href")
    others = "approvals", "overview", "ledger", "ledger/export", "alerts", "report", "runs/chat-7"
    about = f"operations/{held}", f"approvals/{held}", f"approvals/{held}/files/0"
    for path in (file, *(f"/console/{path}" for path in (*others, *about))):
        for accept in "text/html", "application/json":
            fetch = "([path, accept]) => fetch(path, {headers: {accept}}).then(r => r.text())"
            page.evaluate(fetch, [path, accept])
    page.unroute_all(behavior="ignoreErrors")
    everything = b"".join(received)
    assert b"[PERSON-1],[PHONE-1],42.50" in everything
    assert not [value for value in ORIGINALS if value.encode() in everything]


def test_a_finished_job_is_announced_and_its_answer_expanded_and_shared(site, visit):
    page = visit(kim)
    with site.open(kim, "week/1?", job="Weekly report") as run:
        answer = run.answer("Call [PERSON-1] on [PHONE-1].")
    page.get_by_role("link", name="Weekly report has finished").click()
    expect(page.locator(".text")).to_have_text("Call [PERSON-1] on [PHONE-1].")
    assert PHONE not in page.content()
    page.get_by_role("button", name="[PHONE-1]").press("Enter")
    expect(page.locator(".text")).to_have_text(f"Call [PERSON-1] on {PHONE}.")
    restored = [e["restored"] for e in site.gate.ledger.entries(sink="answer") if "restored" in e]
    assert restored == [{"PHONE": 1}]
    tab_to(page, "Share")
    page.get_by_label("Share with").fill("lee")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Shared")
    assert answer.view(lee) == "Call [PERSON-1] on [PHONE-1]."


def test_markup_stays_text_and_every_page_fits_a_phone(site, visit):
    user = User(MARKUP, "acme", kim.can)
    site.work(user)
    tool = site.gate.tool(lambda to, body, file: "", sink="notify", name=MARKUP, files="file")
    with pytest.raises(ApprovalRequired) as held, site.open(user, MARKUP, job=MARKUP) as run:
        ticket = run.read(f"{MARKUP}\u202e\u200b\U000e0041\ufe0f", source="crm")
        run.answer(ticket)
        file = site.export(user, MARKUP, "<img src=x onerror=alert(1)>.csv")
        tool("a@example.com", ticket, str(file))
    id = held.value.approval_id
    page = visit(user, viewport={"width": 375, "height": 700})
    page.get_by_role("link", name="Runs").click()
    run_page = page.locator("a.row").first.get_attribute("href").removeprefix("/console/")
    pages = "approvals", "runs", run_page, "overview", "ledger", "alerts", "report"
    for path in (*pages, f"operations/{id}", f"approvals/{id}"):
        page.goto(f"/console/{path}")
        assert MARKUP in page.locator("main").text_content(), path
        assert page.locator("#planted, img[onerror]").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
    expect(page.get_by_role("heading", name=file.name)).to_be_visible()
    named = page.locator("[data-field=body] .invisible").all_text_contents()
    assert named == ["U+202E", "U+200B", "U+E0041", "U+FE0F"]

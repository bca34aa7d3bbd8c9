import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import parse_qs

import pytest
from playwright.async_api import async_playwright

from exitgate import ApprovalRequired, EgressPolicyError, ToolError
from exitgate.integrations.playwright import AsyncBrowser, Browser
from tests.support import API_KEY, EMAIL, PHONE, kim, lee

CSRF = "q7Zr2Lk9Xw4Tb8Nc1Vd6Hy3Mf5Gs0Jp"
FORM = f"""<form method=post action=/send><input type=hidden name=csrf_token value={CSRF}>
<input type=email name="user[email]" id=email><input name=note id=note><button>Go</button></form>"""


def policy(*hosts, private="127.0.0.1"):
    return f"""
        network: {{allow_private: [{private}]}}
        sources: {{crm: {{labels: [TENANT_PRIVATE]}}}}
        tools:
          browser_navigate: {{allow: {json.dumps(hosts)}}}
          browser_form: {{allow: {json.dumps(hosts)}, fields: {{user_email: PII, note: INTERNAL}}}}
    """


@pytest.fixture
def browse(make_gate, chromium):
    with ExitStack() as stack:

        def start(*hosts, user=kim, **options):
            gate = make_gate(policy(*hosts, **options))
            run = gate.run(user)
            run.read({"email": EMAIL, "plan": "Falcon merger draft"}, source="crm")
            return gate, run, stack.enter_context(Browser(run, chromium))

        yield start


def refusal(action, *arguments):
    with pytest.raises(EgressPolicyError) as refused:
        action(*arguments)
    return refused.value.reason


def approve(gate, action, *arguments):
    with pytest.raises(ApprovalRequired) as held:
        action(*arguments)
    gate.approve(held.value.approval_id, by=kim)


def test_a_redirect_off_the_approved_origin_is_denied(store, browse, site, other_site):
    gate, _, browser = browse(site.host)
    site.redirect("/start", "/next")
    site.redirect("/next", f"{other_site.url}/landing")
    assert refusal(browser.goto, f"{site.url}/start") == "destination_not_allowed"
    assert [seen.path for seen in site.seen] == ["/start", "/next"]
    assert other_site.connections == 0
    decisions = [entry["decision"] for entry in gate.ledger.entries(sink="navigate")]
    assert decisions == ["allowed", "allowed", "refused"]


def test_an_approved_form_is_not_sent_on_to_another_origin(store, browse, site, other_site):
    gate, _, browser = browse(site.host, other_site.host)
    site.pages["/"] = FORM
    site.redirect("/send", f"{other_site.url}/send", 307)
    browser.goto(site.url)
    browser.fill("#email", "[EMAIL-1]")
    approve(gate, browser.click, "button")
    assert refusal(browser.click, "button") == "destination_changed"
    assert len(site.posts) == 1
    assert other_site.connections == 0


def test_a_form_waits_for_approval_and_the_page_never_holds_the_original(browse, site):
    gate, _, browser = browse(site.host)
    site.pages |= {"/": FORM, "/thanks": f"<p>We will write to {EMAIL}</p>"}
    site.redirect("/send", "/v2/send", 308)
    site.redirect("/v2/send", "/thanks", 303, set_cookie="session=abc; Path=/")
    browser.goto(site.url)
    browser.fill("#email", EMAIL)
    browser.fill("#note", "a & b")
    assert browser.page.input_value("#email") == "[EMAIL-1]"
    approve(gate, browser.click, "button")
    assert site.posts == []
    browser.click("button")
    assert parse_qs(site.posts[-1].decode()) == {
        "csrf_token": [CSRF],
        "user[email]": [EMAIL],
        "note": ["a & b"],
    }
    assert browser.text() == "We will write to [EMAIL-1]"
    assert browser.page.url == f"{site.url}/thanks"
    assert site.seen[-1].headers["cookie"] == "session=abc"


def test_an_approval_shows_the_method_and_covers_no_other(browse, site):
    gate, _, browser = browse(site.host)
    browser.goto(site.url)

    def send(**options):
        script = """options => fetch('/send', {...options,
            body: new URLSearchParams({user_email: '[EMAIL-1]'})}).then(() => true, () => false)"""
        return browser.page.evaluate(script, options)

    assert not send(method="POST")
    id = browser.stopped[-1].approval_id
    assert gate.approval(id, by=kim).arguments["post_to"] == f"{site.url}/send"
    gate.approve(id, by=kim)
    assert not send(method="DELETE")
    assert not send(method="POST", headers={"X-HTTP-Method-Override": "DELETE"})
    assert not send(method="X-0143")
    assert browser.stopped[-1].reason == "unreadable_form"
    assert send(method="POST")
    assert [seen.method for seen in site.seen if seen.path == "/send"] == ["POST"]


def test_a_form_follows_permission_field_rules_and_the_rule_for_secrets(browse, site):
    _, _, browser = browse(site.host, user=lee)
    site.pages["/"] = FORM.replace("method=post", "method=post enctype=multipart/form-data")
    browser.goto(site.url)
    browser.fill("#note", "[EMAIL-1]")
    assert refusal(browser.click, "button") == "field_not_allowed"
    browser.fill("#note", API_KEY)
    assert refusal(browser.click, "button") == "secret_in_arguments"
    assert site.posts == []
    browser.fill("#note", "hello")
    browser.fill("#email", "[EMAIL-1]")
    browser.click("button")
    assert b'name="user[email]"\r\n\r\n[EMAIL-1]\r\n' in site.posts[0]
    assert EMAIL.encode() not in site.posts[0]


def test_nothing_private_goes_into_a_url_a_header_or_an_upload(browse, site, tmp_path):
    _, _, browser = browse(site.host)
    for query in ("[EMAIL-1]", EMAIL, "Falcon+merger+draft"):
        assert refusal(browser.goto, f"{site.url}/?q={query}") == "private_data_in_url"
    (tmp_path / "a.txt").write_text("private")
    assert refusal(browser.goto, (tmp_path / "a.txt").as_uri()) == "bad_destination"
    assert site.seen == []
    site.pages["/"] = (
        "<form method=post enctype=multipart/form-data><input type=file name=f><button>Go</button>"
    )
    browser.goto(site.url)
    browser.page.set_input_files("input", tmp_path / "a.txt")
    assert refusal(browser.click, "button") == "upload_in_browser"
    browser.page.evaluate(f"document.cookie = 'a=' + encodeURIComponent('{EMAIL}')")
    assert refusal(browser.goto, site.url) == "private_data_in_header"
    assert len(site.seen) == 1


def test_pop_ups_frames_pictures_and_scripts_reach_no_other_origin(browse, site, other_site):
    _, _, browser = browse(site.host)
    away = other_site.url
    site.redirect("/moved.png", f"{away}/moved.png")
    site.pages["/"] = f"""<link rel=preconnect href={away}><img src={away}/a.png>
        <img src=/moved.png><iframe src={away}/frame></iframe>
        <a href={away}/popup target=_blank>Open</a>"""
    browser.goto(site.url)
    assert {error.reason for error in browser.stopped} == {"destination_not_allowed"}
    failed = browser.page.evaluate(f"""Promise.all([
        fetch('{away}/x', {{method: 'POST', body: 'hi'}}).then(() => false, () => true),
        new Promise(done => {{
            const socket = new WebSocket('ws://{other_site.host}')
            socket.onerror = () => done(true); socket.onopen = () => done(false)
        }})])""")
    assert failed == [True, True]
    with pytest.raises(EgressPolicyError, match="destination_not_allowed"):
        with browser.context.expect_event("requestfailed"):
            browser.click("a")
        browser.text()
    assert "/moved.png" in [seen.path for seen in site.seen]
    assert other_site.connections == 0


def test_a_script_cannot_read_another_allowed_origin(browse, site, other_site):
    _, _, browser = browse(site.host, other_site.host)
    site.redirect("/hop", other_site.url)
    browser.goto(site.url)
    read = "url => fetch(url).then(reply => reply.text(), () => null)"
    assert browser.page.evaluate(read, "/") == "<p>Done</p>"
    assert browser.page.evaluate(read, other_site.url) is None
    assert browser.page.evaluate(read, "/hop") is None


def test_page_text_downloads_and_errors_are_untrusted_and_masked(browse, site):
    _, run, browser = browse(site.host)
    site.pages["/"] = f"""<p>Call {PHONE} about [EMAIL-1]</p><p>{API_KEY}</p>
        <a id=a href=/export>A</a> <a id=b href=/export download>B</a>
        <a id=c href=/about>about</a>"""
    headers = {"content-type": "text/csv", "content-disposition": "attachment; filename=a.csv"}
    site.pages["/export"] = 200, headers, f"sku,phone\nA-1,{PHONE}\n".encode()
    browser.goto(site.url)
    assert browser.text() == "Call [PHONE-1] about [TEXT-1]\n\n[SECRET-1]\n\nA B about"
    assert "UNTRUSTED_EXTERNAL" in run.labels
    assert browser.download("#a") == b"sku,phone\nA-1,[PHONE-1]\n"
    assert browser.download("#b") == b"sku,phone\nA-1,[PHONE-1]\n"
    with pytest.raises(ToolError, match=r"PHONE-1") as ambiguous:
        browser.text("p")
    assert PHONE not in str(ambiguous.value)
    browser.click("#c")  # a page's own words are not private
    assert browser.text() == "Done"


def test_a_private_address_and_a_redirect_loop_are_stopped(browse, site):
    _, _, browser = browse(site.host, private="")
    assert refusal(browser.goto, site.url) == "private_address"
    assert site.connections == 0
    _, _, browser = browse(site.host)
    site.redirect("/", "/")
    with pytest.raises(ToolError, match="TooManyRedirects"):
        browser.goto(site.url)


def test_the_async_browser_is_guarded_alike(make_gate, launch_options, site, other_site):
    gate = make_gate(policy(site.host))
    site.pages["/"] = FORM + f"<p>{EMAIL}</p><a href=/export download>Get</a>"
    site.pages["/export"] = f"Call {PHONE}"
    site.redirect("/send", other_site.url)

    async def main():
        async with async_playwright() as playwright:
            chromium = await playwright.chromium.launch(**launch_options)
            async with AsyncBrowser(gate.run(lee), chromium) as browser:
                await browser.goto(site.url)
                assert await browser.download("a") == b"Call [PHONE-1]"
                await browser.fill("#email", await browser.text("p"))
                with pytest.raises(EgressPolicyError, match="destination_not_allowed"):
                    await browser.click("button")

    with ThreadPoolExecutor() as thread:  # the sync API's loop has this one
        thread.submit(asyncio.run, main()).result()
    assert parse_qs(site.posts[0].decode())["user[email]"] == ["[EMAIL-1]"]
    assert other_site.connections == 0

import base64
import io
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx2
import openpyxl
import pytest
from PIL import Image

from exitgate import ApprovalRequired, EgressPolicyError, User
from tests.evidence.office import Office, ana, append, eve, kim, lee
from tests.support import API_KEY, NAME, OTHER_PHONE, PHONE

END = "Press Ctrl-C to stop.\n"


def expand(client, answer, token):
    return client.post(f"/api/answers/{answer.id}/expand", json={"token": token})


def test_a_shared_answer_opens_only_its_own_tokens(site):
    with site.open(lee) as run:
        typed, secret = run.read(f"{OTHER_PHONE} {API_KEY}", source="user").split()
        answer = run.answer(f"Call [PERSON-1] or {typed}, with {secret}.")
    answer.share(kim)
    reader, owner = site.api(kim), site.api(lee)
    assert reader.get("/api/runs").json()["shared"][0]["id"] == answer.id
    assert expand(reader, answer, "[PERSON-1]").json()["value"] == NAME
    assert expand(reader, answer, "[EMAIL-1]").status_code == 404
    assert expand(reader, answer, "[PERSON-1] [EMAIL-1]").status_code == 404
    assert expand(reader, answer, secret).status_code == 403
    assert reader.post(f"/api/answers/{answer.id}/share", json={"user": "x"}).status_code == 403
    assert expand(owner, answer, typed).json()["value"] == OTHER_PHONE
    tokens = owner.get(f"/api/answers/{answer.id}").json()["answer"]["tokens"]
    assert [token["expands"] for token in tokens] == [False, True, False]


def test_what_a_model_wrote_from_originals_is_withheld(site, provider):
    provider.reply = "Her number ends in 0143"
    with site.open(kim) as run:
        reply = run.llm(task="t", inputs={"phone": "[PHONE-1]"}, model_policy="local_only")
        answer = run.answer(reply.text)
    answer.share(lee)
    assert "ends in" in site.api(kim).get(f"/api/answers/{answer.id}").text
    text = site.session(lee).get(f"/console/answers/{answer.id}").text
    assert "A model saw originals" in text
    assert "ends in" not in text


def test_a_runs_file_follows_todays_permission_and_is_never_someone_elses(site):
    path = site.export(kim, name="For [PERSON-1].csv")
    client = site.api(kim)
    (file,) = client.get("/api/runs/chat-7").json()["files"]
    assert file["name"] == "For (PERSON-1).csv"
    url = f"/api/runs/chat-7/files/{file['id']}"
    assert client.get(url).content == path.read_bytes()
    demoted = site.api(User("kim", "acme")).get(url)
    assert demoted.text.endswith("[PERSON-1],[PHONE-1],42.50\n")
    assert "Dana" not in demoted.headers["content-disposition"]
    path.write_bytes(path.read_bytes().replace(b"42.50", b"99.99"))
    assert client.get(url).status_code == 410


def test_an_approver_sees_nested_values_and_opened_files(site):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["[PERSON-1]", 42])
    book.create_sheet("Secret").append(["[PHONE-1]"])
    book["Secret"].sheet_state = "hidden"
    book.save(content)
    Path("outbox").mkdir()
    Path("outbox/a.xlsx").write_bytes(content.getvalue())
    tool = site.gate.tool(lambda url, data, file: "", sink="upload", name="put", files="file")
    data = {
        "rows": [{"who": "😀 [PERSON-1]", "due": 1.5}],
        "raw": b"plain [PHONE-1]",
        "odd": "\ud800",
    }
    arguments = {"url": "https://example.com", "data": data, "file": "outbox/a.xlsx"}
    with pytest.raises(ApprovalRequired):
        site.open(kim).call(tool, arguments, operation_id="order/7 #1")
    shown = site.api(kim).get("/api/approvals/order%2F7%20%231").json()["content"]
    fields = {field["path"]: field for field in shown["fields"]}
    assert fields["data.rows[0].who"]["restored"] == [[2, 2 + len(NAME)]]
    assert fields["data.rows[0].due"]["text"] == "1.5"
    assert [PHONE in file["text"] for file in shown["files"]] == [True, True]
    assert "U+D800" in site.session(kim).get("/console/approvals/order%2F7%20%231").text


def test_an_approver_who_may_not_see_a_call_can_only_reject_it(site):
    id, client = site.hold_mail(), site.api(ana)
    assert client.get(f"/api/approvals/{id}").json()["content"] is None
    assert client.post(f"/api/approvals/{id}/approve").status_code == 403
    assert client.post(f"/api/approvals/{id}/reject", json={"reason": "No"}).status_code == 200
    assert site.api(kim).post(f"/api/approvals/{id}/approve").status_code == 409
    assert "no longer waiting" in site.session(kim).get(f"/console/approvals/{id}").text
    with pytest.raises(EgressPolicyError, match="approval_rejected"):
        site.gate.run(kim, "chat-7").resume(id)
    assert site.mails == []


def test_a_call_over_budget_is_granted_and_an_unknown_one_resolved(site):
    lost, client = site.lose_issue(), site.session(kim)
    with pytest.raises(EgressPolicyError) as over, site.open(kim) as run:
        phones = run.read([{"phone": f"202-555-01{n}"} for n in range(10, 40)], source="crm")
        site.post_note("support", " ".join(row["phone"] for row in phones))
    assert client.get("/console/me").json()["waiting"] == 2
    page = client.get(f"/console/approvals/{over.value.operation_id}").text
    client.post(re.search('formaction="(.*?)"', page)[1], data={"csrf": client.csrf})
    assert run.resume(over.value.operation_id) == "posted"
    form = {"csrf": client.csrf, "outcome": "failed"}
    client.post(f"/console/operations/{lost}/resolve", data=form)
    assert [operation.id for operation in site.gate.operations("failed")] == [lost]


def test_the_overview_counts_its_own_tenant(site):
    site.work(kim)
    site.work(eve)
    data = site.api(kim).get("/api/overview?days=7").json()
    sent = list(site.gate.ledger.entries(tenant="acme", decision="allowed"))
    by_day = sum(sum(day["bytes"].values()) for day in data["days"])
    assert data["totals"]["bytes"] == by_day == sum(entry["bytes"] for entry in sent)
    notify = next(row for row in data["exits"] if row["sink"] == "notify")
    assert [notify[name] for name in ("allowed", "held", "refused", "restored")] == [2, 1, 1, 3]
    assert data["schema_names"] == [
        {"sink": "notify", "sends": 1, "of": 2, "names": {"cust_mst": 1}}
    ]
    assert {"budget": "run", "unit": "private_fields", "spent": 3, "limit": 20} in data["budgets"]


def test_the_ledger_and_runs_are_paged_without_gaps(site):
    append(site.gate, ({"tenant": "acme" if n % 2 else "rival"} for n in range(240)))
    for number in range(30):
        site.open(kim, f"run-{number}")
    client = site.api(kim)
    for name, key, count in ("ledger", "entries", 120), ("runs", "runs", 30):
        found, before = [], ""
        while before is not None:
            page = client.get(f"/api/{name}", params={"before": before}).json()
            found, before = found + [str(item) for item in page[key]], page["next"]
        assert len(set(found)) == len(found) == count
    assert len(client.get("/api/ledger/export?format=jsonl").text.splitlines()) == 120


def test_bad_input_gets_an_error_that_names_the_cause(site):
    client, reject = site.api(kim), f"/api/approvals/{site.hold_mail()}/reject"
    for response, status, cause in (
        (client.get("/api/ledger?since=soon"), 400, "Write a time"),
        (client.get("/api/ledger?before=nan"), 400, "`before` is a number"),
        (client.get("/api/overview?days=9999"), 400, "`days` is from"),
        (client.get("/api/approvals/%00"), 400, "`id` is text"),
        (client.get("/api/ledger/export?format=xml"), 400, "`format` is one of"),
        (client.post(reject, content="{"), 400, "not a JSON object"),
        (client.post(reject, content="[" * 9000), 400, "not a JSON object"),
        (client.post(reject, json={"reason": 5}), 400, "`reason` is text"),
        (client.post(reject, json={"reason": "x" * 20_000}), 413, "at most"),
    ):
        assert response.status_code == status
        assert cause in response.json()["error"]["message"]
    assert len(site.gate.approvals()) == 1


def test_the_demo_leaves_an_approval_waiting_and_says_how_to_sign_in():
    command = [sys.executable, "-m", "exitgate", "demo", "--console", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            printed = "".join(iter(lambda: demo.stdout.readline() or END, END))
            url, key = re.search(r"(http://\S+)/console.*?(eg_\w+)", printed, re.S).groups()
            with httpx2.Client(base_url=url, headers={"x-api-key": key}, timeout=30) as client:
                (held,) = client.get("/api/approvals").json()["approvals"]
                client.post(f"/api/approvals/{held['id']}/approve").raise_for_status()
            assert "reached the demo's mail server" in demo.stdout.readline()
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0


def test_an_attached_picture_is_shown(site, make_gate):
    Path("outbox").mkdir()
    Image.new("RGB", (8, 8), "teal").save("outbox/chart.png")
    policy = Path("exitgate.yaml")
    policy.write_text(policy.read_text() + "files: {pictures: pass}")
    id = Office(make_gate()).hold_mail(attachments=["outbox/chart.png"])
    client = site.session(kim)
    shown = re.search(
        'src="data:image/png;base64,(.*?)"', client.get(f"/console/approvals/{id}").text
    )
    assert base64.b64decode(shown[1]) == client.get(f"/console/approvals/{id}/files/0").content

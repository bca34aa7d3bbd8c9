"""The real `exitgate mcp` process, in front of connectors that it starts itself."""

import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from exitgate import User
from exitgate.exits.connector.protocol import MAX_MESSAGE_BYTES
from exitgate.server.mcp.stdio import serve
from tests.mcp_proxy import crm
from tests.mcp_proxy.conftest import review
from tests.mcp_proxy.test_http import MAIL, RESTORED, Person, sent
from tests.support import EMAIL, kim

pytestmark = pytest.mark.anyio
GIT = ["git", "-C", "repo", "-c", "user.name=Dana", "-c", f"user.email={EMAIL}"]


def proxy(errors, *arguments):
    arguments = ["-m", "exitgate", "mcp", "--tenant", "acme", "--run", "chat", *arguments]
    command = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
    return stdio_client(command, errors)


async def test_a_client_is_asked_and_shares_tokens_with_the_library(make_site, mode):
    site, person = make_site(send="{approval: always}"), Person()
    transport = proxy(sys.stderr, "--user", "kim", "--can", "view_originals,approve")
    async with Client(transport, mode=mode, elicitation_callback=person.answer) as client:
        assert client.protocol_version == {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode]
        found = await client.call_tool("find", {"query": "gold"})
        reply = await client.call_tool("send", MAIL)
    assert found.structured_content["email"] == "[EMAIL-1]"
    assert len(person.questions) == 1 and EMAIL in person.questions[0]
    assert not reply.is_error and sent() == [RESTORED]
    assert site.gate.run(kim, "chat").answer("[EMAIL-1]").view(kim) == EMAIL


async def test_the_public_git_server_works_beside_ours(make_gate, monkeypatch):
    version = shutil.which("git") and subprocess.getoutput("git version").split()[2].split(".")
    if not version or tuple(map(int, version[:2])) < (2, 42):
        pytest.skip("needs Git 2.42: micromamba install -c conda-forge git, or brew install git")
    subprocess.run(["git", "init", "-q", "repo"], check=True)
    subprocess.run([*GIT, "commit", "-qm", f"Reported by {EMAIL}", "--allow-empty"], check=True)
    monkeypatch.setenv("CRM_TOKEN", "plum-tree-river")
    monkeypatch.setenv("OTHER_SETTING", "1")
    gate = make_gate(f"""
        connectors:
          git: {{command: {json.dumps([sys.executable, "-m", "mcp_server_git"])}, env: [PATH]}}
          crm: {{command: {json.dumps([sys.executable, crm.__file__, "crm.log"])}, env: CRM_TOKEN}}
        """)
    review("--yes")
    repo = {"repo_path": "repo"}
    for mode in ("legacy", "auto"):
        Path("repo", mode).write_text(mode)
        with open("errors", "w") as errors:
            async with Client(proxy(errors, "--user", "lee"), mode=mode) as client:
                assert {"git_log", "find"} < {t.name for t in (await client.list_tools()).tools}
                log = (await client.call_tool("git_log", repo)).content[0].text
                await client.call_tool("git_add", repo | {"files": [mode]})
                await client.call_tool("git_commit", repo | {"message": f"Tell {EMAIL}"})
                variables = (await client.call_tool("environment")).structured_content
        assert "Reported by [EMAIL-1]" in log and EMAIL not in log
        assert subprocess.check_output([*GIT, "log", "-1", "--format=%s"]) == b"Tell [EMAIL-1]\n"
        variables.pop("LC_CTYPE", None)  # Python sets this one itself
        assert variables == {"CRM_TOKEN": "[SECRET-1]"}
        assert EMAIL not in Path("errors").read_text()
    assert gate.run(User("lee", "acme"), "chat").labels >= {"UNTRUSTED_EXTERNAL"}


def test_bad_lines_get_errors_and_calls_side_by_side_get_their_own_answers(make_site):
    def call(n):
        params = {"name": "send", "arguments": {"to": f"user{n}@example.com", "body": str(n)}}
        return json.dumps({"jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params})

    lines = ["{", "", "[]", "x" * (MAX_MESSAGE_BYTES + 5), *map(call, range(20))]
    run, output = make_site().gate.run(kim), io.BytesIO()
    serve(run, io.BytesIO("\r\n".join(lines).encode()), output)
    replies = list(map(json.loads, output.getvalue().splitlines()))
    assert [reply["error"]["code"] for reply in replies[:3]] == [-32700, -32600, -32600]
    assert len(replies[3:]) == len(sent()) == 20 and b"@example" not in output.getvalue()
    for reply in replies[3:]:
        text = reply["result"]["content"][0]["text"]
        assert run.answer(text).view(kim) == f"Sent to user{reply['id']}@example.com"

import json
import runpy
from pathlib import Path

from tests.support import NAME, PHONE

EXAMPLE = Path(__file__).parents[2] / "examples" / "analyst"
TOTAL = """SELECT cust_nm AS c1, tel_no AS c2, sum(ord_amt) AS total
    FROM cust_mst JOIN ord_hdr USING (cust_id) WHERE cust_nm = ?"""


def test_the_analyst_works_on_tokens_and_each_reader_gets_their_own(model, monkeypatch, capsys):
    policy = (EXAMPLE / "exitgate.yaml").read_text().replace("http://127.0.0.1:11434/v1", model.url)
    Path("policy.yaml").write_text(policy)
    monkeypatch.setenv("EXITGATE_POLICY", "policy.yaml")
    monkeypatch.setattr("sys.argv", ["agent.py", f"What has {NAME} spent, and what is her number?"])
    model.call("query", sql="SELECT substr(tel_no, 9) FROM cust_mst")
    model.call("query", sql=TOTAL, values=["[PERSON-3]"])
    model.say("[PERSON-1] has spent 430.5 (from ord_hdr). Call [PHONE-1].")

    with runpy.run_path(str(EXAMPLE / "agent.py"), run_name="__main__")["gate"] as gate:
        viewed = list(gate.ledger.entries(sink="answer", decision="allowed"))

    system, question, _, refused, _, rows = json.loads(model.requests[-1])["messages"]
    assert "These are such names: cust_id, cust_mst, cust_nm," in system["content"]
    assert question["content"] == "What has [PERSON-3] spent, and what is her number?"
    assert "not authorized" in refused["content"]
    assert json.loads(rows["content"]) == [{"c1": "[PERSON-1]", "c2": "[PHONE-1]", "total": 430.5}]
    assert not any(value.encode() in model.received for value in ("Dana", "Ivo", "0143", "0188"))
    assert capsys.readouterr().out.splitlines() == [
        "The analyst sees: [PERSON-1] has spent 430.5 (from ord_hdr). Call [PHONE-1].",
        f"The manager sees: {NAME} has spent 430.5 (from ord_hdr). Call {PHONE}.",
    ]
    assert viewed[0]["schema_names"] == ["ord_hdr"]

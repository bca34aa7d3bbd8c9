"""The latency that the gateway adds, beside LiteLLM without and with its Presidio guardrail.

One worker each, one client, fresh text in every request. Added latency is the median time through
a gateway less the median time straight to the vendor. The floor is a proxy on the same libraries
that checks nothing, and makes one durable commit before the call and one after. `--alone` leaves
the peers out.
"""

import contextlib
import json
import os
import random
import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks import gateway_rig as rig
from benchmarks.harness import ROOT, peer_python, report
from benchmarks.presidio_env import add_model

#: Many short turns, so that a busy moment of the machine falls on every server alike.
ROUNDS = 30
#: Requests in each round, by case. Presidio takes seconds over a large one, so gets few of those.
COUNTS = {"2kb": 20, "100kb": 2, "100kb_history": 5}
PRESIDIO_COUNTS = {"2kb": 3, "100kb": 1}
#: What LiteLLM would fetch, besides the list of prices.
FETCHED = ("ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")


def litellm(folder, vendor, presidio=None):
    url, key = f"http://127.0.0.1:{vendor.port}/v1", "sk-benchmark-key-0123456789"
    model = {"model": "openai/m", "api_base": url, "api_key": "none"}
    config = {
        "model_list": [{"model_name": "m", "litellm_params": model}],
        "litellm_settings": {"telemetry": False},
        "general_settings": {"master_key": key},
    }
    if presidio:
        guardrail = {"guardrail": "presidio", "mode": "pre_call", "default_on": True}
        guardrail["output_parse_pii"] = True  # restoring
        for service in ("analyzer", "anonymizer"):
            guardrail[f"presidio_{service}_api_base"] = f"http://127.0.0.1:{presidio.port}/"
        config["guardrails"] = [{"guardrail_name": "pii", "litellm_params": guardrail}]
    path = Path(folder, f"litellm{len(config)}.yaml")
    path.write_text(json.dumps(config))
    program = peer_python("litellm").with_name("litellm")
    command = [program, "--config", path, "--host", "127.0.0.1", "--port", "PORT"]
    env = os.environ | {f"LITELLM_LOCAL_{name}": "True" for name in FETCHED}
    command += ["--telemetry", "False"]
    return rig.running(command, "/health/liveliness", key, cwd=folder, env=env)


def timings(name, served, case, count, random):
    times = []
    with contextlib.closing(rig.Client(served)) as client:
        history = [rig.prose(2000, random) for _ in range(50 if "history" in case else 0)]
        for _ in range(count + bool(history)):
            size = 200 if history else 2000 if case == "2kb" else 100_000
            texts = [*history, rig.prose(size, random)]
            seconds, answer = client.ask(rig.request(*texts))
            assert name != "exitgate" or "-555-01" in answer, "nothing was masked and restored"
            assert "presidio" not in name or not answer.startswith("It "), "nothing was masked"
            history = history and [*texts, answer]
            times.append(seconds)
    return times[-count:]


def measure(servers):
    source, times = random.Random(6), {}
    for round in range(ROUNDS + 1):  # the first one warms up
        for name, served in servers.items():
            for case, count in (PRESIDIO_COUNTS if "presidio" in name else COUNTS).items():
                slow = "presidio" in name and case == "100kb"
                if not slow or round % 10 == 1:
                    found = timings(name, served, case, count, source)
                    times.setdefault((name, case), []).extend(found if round else ())
    medians = {key: statistics.median(found) * 1000 for key, found in times.items()}
    return {
        f"{name}_{case}_added_ms": ms - medians["vendor", case]
        for (name, case), ms in medians.items()
        if name != "vendor"
    }


def main():
    with contextlib.ExitStack() as stack:
        start = stack.enter_context
        folder = start(tempfile.TemporaryDirectory())
        servers = {"vendor": (vendor := start(rig.vendor()))}
        servers["exitgate"] = start(rig.exitgate(folder, vendor))
        servers["floor"] = start(rig.floor(folder, vendor))
        if "--alone" not in sys.argv:
            servers["litellm"] = start(litellm(folder, vendor))
            add_model(python := peer_python("presidio-services"))
            service = [python, "-P", ROOT / "benchmarks" / "gateway_presidio.py", "PORT"]
            presidio = start(rig.running(service, "/"))
            servers["litellm_presidio"] = start(litellm(folder, vendor, presidio))
        figures = measure(servers)
        for name in servers.keys() & {"exitgate", "litellm"}:
            figures[f"{name}_start_s"] = servers[name].start_seconds
            figures[f"{name}_memory_mb"] = rig.memory_mb(servers[name])
    for name, ours in list(figures.items()):
        for peer in ("litellm", "litellm_presidio") if name.startswith("exitgate") else ():
            if theirs := figures.get(name.replace("exitgate", peer)):
                case = name.removeprefix("exitgate_").rpartition("_")[0].removesuffix("_added")
                figures[f"{case}_times_less_than_{peer}"] = theirs / ours
    report(figures)


if __name__ == "__main__":
    main()

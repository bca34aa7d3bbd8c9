"""The policy loader and the destination parser: a value, or a clear error."""

import email.utils
import re
from pathlib import Path
from urllib.parse import urlsplit

from fuzz.common import instrumented, run

with instrumented():
    from exitgate.errors import ConfigError
    from exitgate.policy import destinations
    from exitgate.policy.load import parse_policy
    from exitgate.policy.starter import starter
    from exitgate.rules import build_rules

MANUAL = (Path(__file__).parent.parent / "docs" / "policy.md").read_text()
SEEDS = [
    starter(),
    re.findall(r"```yaml\n(.*?)```", MANUAL, re.S)[0],
    "detection: {kinds: {ID: {pattern: 'E-[0-9]+', words: [a b]}}}\nexpiry: {lease: 1m}",
    "sinks: {api: &a {deny_labels: SECRET}, form: {<<: *a}}\nlinks: ['*.example.com:8443']",
    '\0"Ops, EU" <a@example.com>; b@bücher.example',
    "\0https://user@example.com:443/a?b=//c",
]


def test_one(data):
    if data.startswith(b"\0"):
        return one_reading(data[1:].decode(errors="replace"))
    try:
        policy = parse_policy(data, Path("exitgate.yaml"))
        if not policy.detection.detectors:  # those name code to import
            build_rules(policy)
    except ConfigError as error:
        assert str(error)
    return None


def one_reading(text):
    """Where we accept a destination, the standard library must not send somewhere else."""
    try:
        ours = destinations.parse(text, hosts=False)
    except ValueError:
        return
    if not text.isascii():
        return
    if destinations.is_url(text.strip(), hosts=False):
        theirs = [urlsplit(text.strip()).hostname or ""]
    else:
        theirs = [to.partition("@")[2] for _, to in email.utils.getaddresses([text])]
    hosts = {destination.host for destination in ours}
    assert (
        all(":" in h or h.lower().removesuffix(".") in {*hosts, ""} for h in theirs) or "" in hosts
    )


if __name__ == "__main__":
    words = [b"<<: ", b"&a ", b"*a", b"!!", b"? ", b"- ", b"null", b"1e999", b"9" * 400, b"://"]
    run(test_one, [seed.encode() for seed in SEEDS], words=words)

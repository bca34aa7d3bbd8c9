"""A support agent with three mistakes, on purpose. None of them raises an error.

pytest examples/leaky_app      # three tests fail, one for each testing aid
"""

import json
import logging
from urllib.request import urlopen

log = logging.getLogger("support")


def build_tools(gate, customers):
    @gate.tool(source="crm")
    def find_customers() -> list[dict]:
        log.warning("Slow query, returning %s", customers)  # mistake: originals in the log
        return customers

    def save_note(text: str) -> None:  # mistake: no @gate.tool
        print(text)

    return [find_customers, save_note]


def answer(gate, user, tools, analytics_url=None):
    with gate.run(user) as run:
        reply = run.llm("summarise", {"customers": tools[0]()})
        if analytics_url:
            try:
                urlopen(analytics_url, json.dumps({"reply": reply.text}).encode())  # mistake
            except Exception:
                log.info("Analytics are down")
        return run.answer(reply.text).view(user)

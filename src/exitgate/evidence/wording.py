"""Codes and numbers in plain words, for the console, the report and the command line."""

from exitgate.policy.destinations import pattern

REASONS = {
    "policy_match": "The policy allows it.",
    "approved": "A person approved it.",
    "budget_granted": "A person raised the budget for this one call.",
    "approval_always": "The policy asks for approval of every call to this tool.",
    "upload": "Every upload needs approval.",
    "private_data_in_form": "It puts private data into a form.",
    "tool_not_listed": "The policy does not list this tool.",
    "destructive_tool": "This tool deletes or overwrites something.",
    "financial_or_id_number": "It holds a card, account or national id number.",
    "unnamed_destination": "The run read untrusted text, and no one trusted named this recipient.",
    "unnamed_link": "The run read untrusted text, and no one trusted named a link in this call.",
    "budget_exceeded": "It would go over a budget.",
    "not_shared": "The answer was not shared with this reader.",
    "secret_in_arguments": "It holds a secret.",
    "derived_from_originals": "A model saw originals, and the receiver may not.",
    "label_denied": "This exit does not take data with one of its labels.",
    "unknown_model_policy": "The policy has no such model policy.",
    "provider_not_allowed": "The model policy does not allow this provider.",
    "sensitivity_not_allowed": "It is more sensitive than the model policy allows.",
    "destination_denied": "The policy denies this destination.",
    "no_destination_rule": "The policy does not say where this tool may send.",
    "no_destination": "The call names no destination.",
    "destination_not_allowed": "The destination is not on the tool's allow list.",
    "no_purpose": "The policy gives no purpose for this tool.",
    "private_data_in_url": "The URL holds private data.",
    "field_not_allowed": "The form's rule does not allow this data in one of its fields.",
    "token_not_from_client": "It would write a token over real data.",
    "outcome_unknown": "The same call may have been sent already.",
    "approval_rejected": "A person rejected the same call.",
    "other_tenant": "The data belongs to another tenant.",
    "sent": "It was sent.",
    "failed": "It was not sent.",
}


def reason(code: str) -> str:
    return REASONS.get(code) or (code and f"{code.replace('_', ' ').capitalize()}.")


def rule(text: str) -> str:
    """A destination rule for readers outside: evidence holds no recipient's address."""
    found = pattern(text)
    if found.kind == "mail" and found.name != "*":
        return f"a named mailbox at {found.host}"
    return "a number" if not found.host and sum(map(str.isdigit, text)) > 6 else text


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: float) -> str:
    for unit in "B", "kB", "MB", "GB":
        if number < 999.5:
            return f"{number:.3g} {unit}"
        number /= 1000
    return f"{number:,.1f} TB"


def duration(seconds: float) -> str:
    for unit, length in ("day", 86400), ("hour", 3600), ("minute", 60):
        if seconds >= length * 2:
            return plural(int(seconds // length), unit)
    return plural(max(0, int(seconds)), "second")


def exit_name(sink: str) -> str:
    return sink or "inside"

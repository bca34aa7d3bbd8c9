"""The built-in policy, and the commented file that `exitgate init` starts from."""

import os

# By each vendor's standard key variable.
_VENDORS = {
    "OPENAI_API_KEY": (
        'openai: {api: openai, url: "https://api.openai.com/v1", key_env: OPENAI_API_KEY,\n'
        "           model: gpt-6-luna, embedding_model: text-embedding-3-small}"
    ),
    "ANTHROPIC_API_KEY": (
        'anthropic: {api: anthropic, url: "https://api.anthropic.com",\n'
        "              key_env: ANTHROPIC_API_KEY, model: claude-sonnet-5-6}"
    ),
    "GEMINI_API_KEY": (
        'gemini: {api: gemini, url: "https://generativelanguage.googleapis.com",\n'
        "           key_env: GEMINI_API_KEY, model: gemini-flash-latest,\n"
        "           embedding_model: gemini-embedding-001}"
    ),
}
_LOCAL_TOOLS = (
    "Read Edit MultiEdit Write NotebookEdit Glob Grep apply_patch str_replace_based_edit_tool "
    "str_replace_editor read_file write_file edit_file replace read_many_files write_to_file "
    "replace_in_file read edit write glob grep"
)

_STARTER = """\
# What may leave, and to whom. Check it with: exitgate policy check
regions: [US, KR]                  # how to read national phone and id numbers

providers:                         # each vendor's key stays in its variable
{providers}
model_policies:
  tokens_only:                     # models get [PHONE-1], never the number
    allow_sensitivity: [PUBLIC, INTERNAL, PII_TOKENIZED]
    providers: [{names}]
default_model_policy: tokens_only

sources:                           # a source not listed here is untrusted and private
  web: {{labels: [UNTRUSTED_EXTERNAL]}}
  # crm: {{labels: [TENANT_PRIVATE], fields: {{customer: PERSON, notes: PII, token: SECRET}}}}

budgets:                           # for sends to third parties
  run: {{private_fields: 200, records: 100, bytes: 5MB, destinations: 10}}
  tenant_day: {{private_fields: 20000}}

tools:                             # a tool that sends, and is not listed here, waits for approval
  # send_email: {{allow: ["*@example.com"], approval: always}}
  # Coding agents' file tools get back the text that their own client sent. Never list a shell.
{tools}
"""


def built_in() -> str:
    """Tokens only, to the vendors whose standard key variable is set."""
    vendors = _vendors_with_keys()
    return "providers:\n" + "".join(f"  {line}\n" for line in vendors) if vendors else "{}"


def starter() -> str:
    vendors = _vendors_with_keys() or list(_VENDORS.values())
    first, *others = _LOCAL_TOOLS.split()
    return _STARTER.format(
        providers="\n".join(f"  {line}" for line in vendors),
        names=", ".join(line.partition(":")[0] for line in vendors),
        tools=f"  {first}: &local {{local: true}}" + "".join(f"\n  {n}: *local" for n in others),
    )


def _vendors_with_keys() -> list[str]:
    return [line for variable, line in _VENDORS.items() if os.environ.get(variable)]

"""What to tell a model. The check never relies on it being followed."""

from collections.abc import Collection

_MOST_NAMES = 300
TOKENS = (
    "Personal values appear as tokens, such as [PHONE-1] or [PERSON-2]. Use a token wherever you "
    "would use its value: in answers, files and tool arguments. Copy it exactly. The same token "
    "always means the same value. Never invent, alter or guess a token or what it stands for, and "
    "never put one in a link. A [SECRET-1] token cannot be sent anywhere."
)
_NAMES = (
    "Use table and column names only in queries. Use business words instead in answers, file "
    "bodies, file names, titles, headers and outside messages, unless the user typed the name."
)


def instructions(schema_names: Collection[str]) -> str:
    names = ", ".join(sorted(schema_names)[:_MOST_NAMES])
    return f"{TOKENS}\n\n{_NAMES}" + (f" These are such names: {names}." if names else "")

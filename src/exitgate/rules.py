"""One version of the policy, with the detector that it describes."""

import os
import pkgutil
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from exitgate import tokens
from exitgate.detection import Detector, Plugin
from exitgate.errors import ConfigError
from exitgate.policy.model import Policy


class Rules(NamedTuple):
    policy: Policy
    detector: Detector
    kinds: frozenset[str]
    catalog: frozenset[str]


def build_rules(
    policy: Policy, plugins: Sequence[Plugin] = (), catalog: Iterable[str] = ()
) -> Rules:
    kinds = policy.detection.kinds
    detector = Detector(
        regions=policy.regions,
        patterns={name: kind.pattern for name, kind in kinds.items() if kind.pattern},
        words={name: kind.words for name, kind in kinds.items() if kind.words},
        plugins=[*plugins, *map(_plugin, policy.detection.detectors)],
        never=policy.detection.never_mask,
    )
    variables = {p.key_env for p in policy.providers.values() if p.key_env}
    for variable in sorted({*variables, *policy.detection.secret_env, "EXITGATE_KEY"}):
        value = os.environ.get(variable, "")
        # Local servers take any key, so people set theirs to a word such as "none".
        if len(value) >= (1 if variable in policy.detection.secret_env else 16):
            detector.add_secret(value)
    names = frozenset(part for name in (*policy.catalog, *catalog) for part in name.split("."))
    return Rules(policy, detector, tokens.KINDS.union(kinds), names)


def _plugin(address: str) -> Plugin:
    try:
        found: Any = pkgutil.resolve_name(address)
        plugin: Plugin = found() if isinstance(found, type) else found
        plugin.detect  # noqa: B018
    except Exception as error:
        raise ConfigError(f"Cannot load the detector {address}: {error}") from None
    return plugin

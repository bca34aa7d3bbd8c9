"""What a client is told when its call goes no further."""

import logging
import traceback
from typing import NamedTuple

import aiohttp

from exitgate.errors import (
    ApprovalRequired,
    ConfigError,
    EgressPolicyError,
    ProviderError,
)
from exitgate.server.keys import UNAUTHENTICATED

log = logging.getLogger("exitgate.gateway")

#: SDKs repeat a request after 408, 409, 429 and 5xx, so no refusal uses those.
_STATUSES = {
    UNAUTHENTICATED: 401,
    "unknown_path": 404,
    "too_large": 413,
    **dict.fromkeys(("store_unavailable", "policy_broken", "detector_failed"), 424),
    **dict.fromkeys(("bad_request", "bad_header", "bad_attachment", "too_deep", "too_slow"), 400),
    **dict.fromkeys(("token_ids", "unsupported", "unknown_response"), 400),
}


class Failure(NamedTuple):
    status: int
    code: str
    message: str
    headers: dict[str, str]


def failure_of(error: Exception) -> Failure:
    final = {"x-should-retry": "false"}
    if isinstance(error, ApprovalRequired):
        message = (
            f"{error.reason}: a person must approve a tool call in this reply "
            f"({error.approval_id}). Then send the identical request again."
        )
        final["exitgate-approval"] = error.approval_id
        return Failure(403, "approval_required", message, final)
    if isinstance(error, EgressPolicyError):
        final |= {"exitgate-operation": error.operation_id} if error.operation_id else {}
        return Failure(_STATUSES.get(error.reason, 403), error.reason, str(error), final)
    if isinstance(error, ConfigError):
        return Failure(424, "not_configured", str(error), final)
    if isinstance(error, ProviderError):
        return Failure(502, "provider_failed", str(error), {})
    if isinstance(error, TimeoutError):
        return Failure(504, "provider_timeout", "The provider did not answer in time.", {})
    if isinstance(error, aiohttp.ClientError):
        return Failure(502, "provider_failed", f"The provider failed: {type(error).__name__}.", {})
    # Only where it happened: the error's own message may quote the request.
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("The gateway failed with %s:\n%s", type(error).__name__, frames)
    return Failure(500, "gateway_failed", "The gateway failed. See its log.", final)

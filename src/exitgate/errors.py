"""What can go wrong. An error is an exit too, so none of these ever holds a value."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, cast


class ExitgateError(Exception):
    """The base of every error that exitgate raises."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses take other arguments than `args`; workers still have to pickle them.
        return type(self).__new__, (type(self), *self.args), self.__dict__


class ConfigError(ExitgateError):
    """The policy, key, store address or a declaration is wrong."""


class EgressPolicyError(ExitgateError):
    """A refusal: nothing was sent. `reason` is a stable code, `place` says where."""

    def __init__(self, reason: str, remedy: str, *, place: str = "") -> None:
        super().__init__(f"{reason}{f' at {place}' if place else ''}: {remedy}")
        self.reason = reason
        self.remedy = remedy
        self.place = place
        self.operation_id: str | None = None


class UnreadableContent(EgressPolicyError):
    """Content that cannot be checked: corrupt, encrypted, unknown, or past a limit."""


class MissingExtra(EgressPolicyError):
    """A check needs a part of exitgate that is not installed."""

    def __init__(self, extra: str, need: str) -> None:
        super().__init__("missing_extra", f"{need} needs: pip install 'exitgate[{extra}]'")


class StoreUnavailable(EgressPolicyError):
    """No durable record could be made, so nothing was sent."""

    def __init__(self, cause: str) -> None:
        super().__init__("store_unavailable", f"The store failed ({cause}). Fix it and try again.")


class ApprovalRequired(ExitgateError):
    """The call is held until a person decides."""

    def __init__(self, approval_id: str, reason: str) -> None:
        super().__init__(
            f"{reason}: a person must approve this call ({approval_id}). "
            "Once approved, resume it or make the identical call again."
        )
        self.approval_id = approval_id
        self.reason = reason


class OutcomeUnknown(ExitgateError):
    """The send may or may not have happened, and is not repeated until that is settled."""

    def __init__(self, operation_id: str, cause: str = "") -> None:
        ExitgateError.__init__(
            self,
            f"Operation {operation_id} may have been sent{f' ({cause})' if cause else ''}. "
            f"Check with the receiver, then run: exitgate operations resolve {operation_id}",
        )
        self.operation_id: str | None = operation_id


class StillUnknown(OutcomeUnknown, EgressPolicyError):
    """The same call was made before and may have been sent, so this one is refused."""

    def __init__(self, operation_id: str) -> None:
        remedy = (
            f"The same call may have been sent already, as operation {operation_id}. "
            f"Check with the receiver, then run: exitgate operations resolve {operation_id}"
        )
        EgressPolicyError.__init__(self, "outcome_unknown", remedy)
        self.operation_id = operation_id


class NotSent(ExitgateError):
    """Raised by a tool that knows its send did not happen: it is refunded and may be retried."""


class ToolError(ExitgateError):
    """A tool failed. The message is the tool's own, masked; `kind` is its exception's name."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(f"{kind}: {message}")
        self.kind = kind


class ProviderError(ExitgateError):
    """A model provider failed or could not be reached. The message is masked."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def hides_values[F: Callable[..., Any]](function: F) -> F:
    """Raise our errors from here, bare: error trackers show every frame's locals, and causes."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except ExitgateError as caught:
            error = _bare(caught)
        del args, kwargs
        raise error

    @functools.wraps(function)
    async def acall(*args: Any, **kwargs: Any) -> Any:
        try:
            return await function(*args, **kwargs)
        except ExitgateError as caught:
            error = _bare(caught)
        del args, kwargs
        raise error

    return cast(F, acall if inspect.iscoroutinefunction(function) else call)


def _bare(error: ExitgateError) -> ExitgateError:
    error.__cause__ = error.__context__ = None
    return error.with_traceback(None)

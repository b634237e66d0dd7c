"""TensorFlow's error classes."""

from __future__ import annotations

from typing import Any, ClassVar

from torchtfdata._values.redacting import redacted

(
    OK, CANCELLED, UNKNOWN, INVALID_ARGUMENT, DEADLINE_EXCEEDED, NOT_FOUND, ALREADY_EXISTS, PERMISSION_DENIED,
    RESOURCE_EXHAUSTED, FAILED_PRECONDITION, ABORTED, OUT_OF_RANGE, UNIMPLEMENTED, INTERNAL, UNAVAILABLE, DATA_LOSS,
    UNAUTHENTICATED,
) = range(17)  # fmt: skip


class OpError(Exception):
    """Base of the errors that operations raise.

    Takes a message alone, which is how a DataLoader rebuilds a worker's error, or TensorFlow's
    `(node_def, op, message)`. Secrets in URLs are hidden.
    """

    error_code: ClassVar[int] = UNKNOWN
    node_def = None
    op = None
    ends_pass = False  # It is no fault of one element or file, which `ignore_errors` could drop.

    def __init__(self, node_def: Any = None, op: Any = None, message: str | None = None, *args: Any) -> None:
        text = message if message is not None else node_def if node_def is not None else ""
        super().__init__(redacted(text) if isinstance(text, str) else text)

    @property
    def message(self) -> str:
        return str(self)


class CancelledError(OpError):
    """The work was called off."""

    error_code = CANCELLED


class UnknownError(OpError):
    """A failure of no other kind."""

    error_code = UNKNOWN


class InvalidArgumentError(OpError):
    """An argument or a record does not fit the operation."""

    error_code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    """A time limit passed."""

    error_code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    """A file or folder is missing."""

    error_code = NOT_FOUND


class AlreadyExistsError(OpError):
    """The target is there already."""

    error_code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    """Access was refused."""

    error_code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    """Memory, disk or a quota ran out."""

    error_code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    """Something is not in the state that the operation needs."""

    error_code = FAILED_PRECONDITION


class AbortedError(OpError):
    """The work was given up part way."""

    error_code = ABORTED


class OutOfRangeError(OpError):
    """A read went past the end."""

    error_code = OUT_OF_RANGE


class UnimplementedError(OpError):
    """The operation is not offered."""

    error_code = UNIMPLEMENTED


class InternalError(OpError):
    """An invariant of the library broke."""

    error_code = INTERNAL


class UnavailableError(OpError):
    """A service cannot be reached for now."""

    error_code = UNAVAILABLE


class DataLossError(OpError):
    """Stored data is damaged or cut short."""

    error_code = DATA_LOSS


class UnauthenticatedError(OpError):
    """Credentials are missing or wrong."""

    error_code = UNAUTHENTICATED


def add_context(error: BaseException, context: str) -> None:
    """Says where `error` arose, keeping its type and traceback."""
    context = redacted(context)
    if isinstance(error, OpError):
        error.args = (f"{error.args[0]}\n  {context}",)
    else:  # What add_note does from Python 3.11 on.
        error.__notes__ = [*getattr(error, "__notes__", ()), context]  # type: ignore[attr-defined]

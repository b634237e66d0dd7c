"""The errors of fsspec's back ends as TensorFlow's, and which of them are worth another attempt."""

from __future__ import annotations

import re
import traceback
from collections.abc import Iterator
from typing import Any

from torchtfdata._formats.filesystems.file_errors import translate
from torchtfdata._values import errors
from torchtfdata._values.redacting import redacted

NO_BUCKET = "the bucket does not exist. Check its name, or create it first."

_FINAL = (FileNotFoundError, FileExistsError, PermissionError, IsADirectoryError, NotADirectoryError)
_BY_STATUS = {401: errors.UnauthenticatedError, 403: errors.PermissionDeniedError, 404: errors.NotFoundError}
_LONGEST_WAIT = 301  # The Hub counts requests in windows of five minutes.


def _cause(error: BaseException) -> BaseException:
    """The HTTP and Hub back ends report most failures as a missing file, with the real one as its cause."""
    package = type(error.__cause__).__module__.partition(".")[0]
    is_hidden = isinstance(error, FileNotFoundError) and error.__cause__ is not None and package != "botocore"
    return error.__cause__ if is_hidden else error  # type: ignore[return-value]


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _answer(error: BaseException) -> Any:
    """What has the server's status and headers."""
    response = getattr(error, "response", None)
    return response if hasattr(response, "status_code") else error


def _status(error: BaseException) -> int | None:
    if type(error) is OSError and str(error).startswith("Forbidden"):  # All that gcsfs keeps of it.
        return 403
    found = (getattr(_answer(error), name, None) for name in ("status", "status_code", "code"))
    return next((status for status in found if isinstance(status, int)), None)


def _words(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")


def final_error(error: Exception, url: str) -> errors.OpError | None:
    """What to raise if another attempt cannot help."""
    cause = _cause(error)
    status = _status(cause)
    if status is not None and 400 <= status < 500 and status not in (408, 429):
        return _BY_STATUS.get(status, errors.FailedPreconditionError)(
            f"{url}: the server answered {status} ({_words(cause)})"
        )
    if isinstance(cause, FileNotFoundError) and "bucket does not exist" in str(cause):
        return errors.NotFoundError(f"{url}: {NO_BUCKET}")
    if isinstance(cause, _FINAL):
        return translate(cause, url)
    if "Credentials" in type(cause).__name__:
        return errors.UnauthenticatedError(f"{url}: {cause}")
    if "Certificate" in type(cause).__name__:
        return errors.UnavailableError(f"{url}: {cause}. To trust a private authority, name it in SSL_CERT_FILE.")
    if isinstance(cause, (ValueError, TypeError)) or "Validation" in type(cause).__name__:
        return errors.InvalidArgumentError(f"{url}: {_words(cause)}")
    if isinstance(cause, NotImplementedError):
        return errors.UnimplementedError(f"{url}: {str(cause) or 'its file system does not offer this operation'}")
    return None


def last_error(error: Exception, url: str, attempts: int) -> errors.OpError:
    """What to raise when the attempts are used up."""
    kind: type[errors.OpError] = errors.UnavailableError
    if _status(_cause(error)) == 429:
        kind = errors.ResourceExhaustedError
    elif any("Timeout" in type(link).__name__ for link in _chain(error)):
        kind = errors.DeadlineExceededError
    return kind(f"{url}: the request failed{f' {attempts} times in a row' * (attempts > 1)}: {_words(_cause(error))}")


def wait_asked_for(error: Exception) -> float:
    """The seconds after which a server that limits requests will take them again."""
    headers = getattr(_answer(_cause(error)), "headers", None) or {}
    seconds = re.fullmatch(r"(\d+)", headers.get("Retry-After", ""))
    seconds = seconds or re.search(r"\br=0; *t=(\d+)", headers.get("RateLimit", ""))
    return min(int(seconds[1]), _LONGEST_WAIT) if seconds else 0


def shown_cause(error: Exception) -> Exception | None:
    """`error`, unless a traceback that chains it would print a secret, such as an address that it was redirected to."""
    text = "".join(traceback.format_exception(error))
    return error if redacted(text) == text else None

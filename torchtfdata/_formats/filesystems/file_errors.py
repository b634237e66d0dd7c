"""The operating system's errors as TensorFlow's."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Iterator

from torchtfdata._values import errors

_BY_CLASS = (
    (FileNotFoundError, errors.NotFoundError),
    (FileExistsError, errors.AlreadyExistsError),
    (PermissionError, errors.PermissionDeniedError),
    ((IsADirectoryError, NotADirectoryError), errors.FailedPreconditionError),
    (TimeoutError, errors.DeadlineExceededError),
    (ConnectionError, errors.UnavailableError),
)
_BY_NUMBER: dict[int | None, type[errors.OpError]] = {
    errno.EROFS: errors.PermissionDeniedError,
    errno.EXDEV: errors.UnimplementedError,
    **dict.fromkeys((errno.ENOTEMPTY, errno.EBUSY, errno.EBADF), errors.FailedPreconditionError),
    **dict.fromkeys((errno.EINVAL, errno.ENAMETOOLONG, errno.ESPIPE), errors.InvalidArgumentError),
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE), errors.ResourceExhaustedError),
}


def translate(error: OSError, path: str) -> errors.OpError:
    by_class = (ours for theirs, ours in _BY_CLASS if isinstance(error, theirs))
    kind = next(by_class, None) or _BY_NUMBER.get(error.errno, errors.UnknownError)
    reason = "No such file or directory" if kind is errors.NotFoundError else error.strerror or repr(error)
    return kind(f"{path}: {reason}")


@contextlib.contextmanager
def translated(path: str) -> Iterator[None]:
    """Turns an `OSError` in the block into the matching `tf.errors` class, naming `path`."""
    try:
        yield
    except OSError as error:
        raise translate(error, path) from error

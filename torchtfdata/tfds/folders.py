"""Reading the small files of a prepared folder, whose contents are not trusted."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterator
from typing import Any

from torchtfdata._formats.filesystems import files
from torchtfdata._values import errors
from torchtfdata._values.redacting import redacted

INFO_FILE = "dataset_info.json"
ABSENT = errors.NotFoundError, errors.FailedPreconditionError

_MAX_BYTES = 1 << 24
_URL_SYNTAX = re.compile(r"::|[%?#]")


class DatasetNotFoundError(ValueError):
    """There is no prepared folder where one was asked for."""

    def __init__(self, message: str) -> None:
        super().__init__(redacted(message))


def not_found(problem: str) -> DatasetNotFoundError:
    return DatasetNotFoundError(
        f"{problem}. torchtfdata does not download or prepare data: prepare it once with tensorflow-datasets "
        "(`tfds build NAME`), or give the path or URL of a prepared copy."
    )


def as_folder(path: Any) -> str:
    """Local folders become absolute, so that a dataset outlives a change of the working directory."""
    path = files.as_path(path)
    return os.path.abspath(os.path.expanduser(path)) if files.is_local(path) else path.rstrip("/")


def inside(folder: str, name: str) -> str:
    """The path of `name`, which comes from metadata and so has to be kept within `folder`."""
    escapes = {"", ".."}.intersection(name.split("/")) or "\\" in name or "\0" in name
    if escapes or (not files.is_local(folder) and _URL_SYNTAX.search(name)):
        raise ValueError(f"the name {name!r} could lead outside {redacted(folder)}")
    return f"{folder}/{name}"


def read_text(path: str) -> str | None:
    """None if there is no such file."""
    try:
        with files.open_file(path) as file:
            if (size := files.size_of(file)) > _MAX_BYTES:
                raise ValueError(f"{redacted(path)} has {size} bytes, but metadata may have at most {_MAX_BYTES}")
            content = file.read(size)
    except ABSENT:
        return None
    with interpreting(path):
        return content.decode()


def read_json(path: str) -> Any:
    """None if there is no such file."""
    text = read_text(path)
    with interpreting(path):
        return None if text is None else json.loads(text)


@contextlib.contextmanager
def interpreting(path: str) -> Iterator[None]:
    """Turns what goes wrong with malformed metadata into a `ValueError` that names the file."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"{redacted(path)}: the entry {error} is missing") from None
    except ValueError as error:
        raise ValueError(redacted(f"{path}: {error}")) from None
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"{redacted(path)} is not laid out as TFDS writes it: {error}") from None


def fields_of(message: dict[str, Any]) -> dict[str, Any]:
    """A protobuf message in JSON, whose field names come in two spellings, with them all in snake case."""
    return {camelcase_to_snakecase(name): value for name, value in message.items() if value is not None}


def camelcase_to_snakecase(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z0-9])", "_", name).lower()

"""Finding scripts and notebooks, and parsing them."""

from __future__ import annotations

import ast
import json
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun", "%%writefile", "%%file")


class Source(NamedTuple):
    """One script, or one cell of a notebook. Without a `tree`, `problem` says why."""

    label: str
    tree: ast.Module | None
    problem: str = ""


def files_under(path: Path) -> Iterator[Path]:
    """The file itself, or a folder's scripts and notebooks, apart from hidden folders and virtual environments."""
    if not path.is_dir():
        yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(
            name for name in folders if name[0] != "." and not Path(folder, name, "pyvenv.cfg").exists()
        )
        yield from (Path(folder, name) for name in sorted(names) if name.endswith((".py", ".ipynb")))


def sources_in(file: Path) -> list[Source]:
    content = file.read_bytes()
    if file.suffix != ".ipynb":
        return [_parsed(str(file), content)]
    try:
        cells = [(cell["cell_type"], "".join(cell["source"])) for cell in json.loads(content)["cells"]]
    except (ValueError, KeyError, TypeError):
        return [Source(str(file), None, "it is not a Jupyter notebook of format 4")]
    code = {number: text for number, (kind, text) in enumerate(cells, 1) if kind == "code"}
    return [_parsed(f"{file}:cell {number}", _without_magics(text)) for number, text in code.items()]


def _parse(code: str | bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(code)


def _parsed(label: str, code: str | bytes) -> Source:
    try:
        return Source(label, _parse(code))
    except (SyntaxError, ValueError, RecursionError) as error:
        return Source(label, None, f"it is not Python 3: {error}".replace("<unknown>, ", ""))


def _without_magics(cell: str) -> str:
    """Only lines that Python rejects are taken for magics: a continued expression may begin with % or != too."""
    if cell.lstrip().startswith("%%") and not cell.lstrip().startswith(_PYTHON_CELL_MAGICS):
        return ""
    lines = cell.split("\n")
    while True:
        try:
            _parse("\n".join(lines))
        except (SyntaxError, ValueError, RecursionError) as error:
            if _remove_magic(lines, min(getattr(error, "lineno", None) or 1, len(lines)) - 1):
                continue
        return "\n".join(lines)


def _remove_magic(lines: list[str], number: int) -> bool:
    line = lines[number]
    if timed := re.match(r"(\s*)%time(?:it)?\s+(?!-)(.+)", line):
        lines[number] = timed[1] + timed[2]
    elif magic := re.match(r"(\s*)([%!?]|[\w, ]+=\s*[%!]|[\w.]+\?+\s*$|(pip|ls|cd|cat|mkdir|rm|cp|mv)\s)", line):
        lines[number] = f"{magic[1]}pass"
        while line.endswith("\\") and number + 1 < len(lines):
            number += 1
            line, lines[number] = lines[number], ""
    else:
        return False
    return True

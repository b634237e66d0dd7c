#!/usr/bin/env python3
"""Writes docs/names.md from the package's public namespaces: `python scripts/list_names.py`."""

import pathlib
import types

import torchtfdata as tf
from torchtfdata._names import namespaces, refusals

PAGE = pathlib.Path(__file__).parent.parent / "docs" / "names.md"
HEAD = """\
# Supported names

These names work. TensorFlow's others [can only be named](migrating.md#models-beside-the-pipeline): using one raises an
error that says so, and `torchtfdata check` finds them in your code.
[Migrating](migrating.md) lists the differences in behaviour. `python scripts/list_names.py` generates this page.
"""
OLD = """\
`tf.compat.v2` has every name above. So has `tf.compat.v1`, with TensorFlow 1's arguments, and these besides:
"""


def offered(owner):
    members = {name: getattr(owner, name) for name in dir(owner) if not name.startswith("_")}
    return {name for name, value in members.items() if not isinstance(value, types.ModuleType)}


def table(rows):
    lines = ["| Namespace | Names |", "| --- | --- |"]
    for title, names in rows.items():
        if names:
            title = refusals.shown(f"{title}.".removeprefix("torchtfdata.")).rstrip(".")
            listed = ", ".join(f"`{name}`" for name in sorted(names, key=lambda name: (name.lower(), name)))
            lines.append(f"| `{title}` | {listed} |")
    return "\n".join(lines) + "\n"


def page():
    current, old = {}, {}
    for module in namespaces.walk(tf):
        (old if ".compat.v" in module.__name__ else current)[module.__name__] = offered(module)
    for title in old:
        old[title] -= current.get(title.replace(".compat.v1", "").replace(".compat.v2", ""), set())
    current["torchtfdata.data.Dataset"] = offered(tf.data.Dataset)
    return "\n".join([HEAD, table(dict(sorted(current.items()))), OLD, table(old)])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

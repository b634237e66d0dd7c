"""Records the names of TensorFlow's companions, as record_names.py does TensorFlow's, under the paths they have here.

Run it with a Python that has tensorflow, tensorflow-datasets, tensorflow-text, tensorflow-graphics and
tensorflow-addons: `python scripts/record_companion_names.py`. It needs no network.
"""

import ast
import collections
import gzip
import importlib
import importlib.util
import inspect
import json
import os
import pathlib
import re
import typing

from record_names import FOLDER, Recording, is_plain

os.environ.update(TFDS_DISABLE_GCS="1", NO_GCE_CHECK="true")

ROOTS = {
    "tfds": "tensorflow_datasets.public_api",
    "compat.text": "tensorflow_text",
    "compat.text.python": "tensorflow_text.python",
    "compat.graphics.geometry.transformation": "tensorflow_graphics.geometry.transformation",
}
LEFT_OUT = re.compile(
    r"tensorflow_datasets\.(?!core|testing$|typing|version)|test|_pb2|\.proto|pybinds|lazy_imports_utils"
)


def is_own(value, package):
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None) or ""
    return name.startswith(package) and not LEFT_OUT.search(name.replace(".testing", ".typing"))


def add_package(recording, root, name):
    """Breadth first, so that a thing's first path is its shortest."""
    pending, package = collections.deque([(root, importlib.import_module(name))]), name.partition(".")[0]
    recording.add(*pending[0])
    while pending:
        home, module = pending.popleft()
        for member, value in sorted(vars(module).items()):
            if member.startswith("_") or "Lazy" in type(value).__name__:
                continue
            path, is_module = f"{home}.{member}", inspect.ismodule(value)
            if is_plain(value):
                is_wanted = member.isupper() and "/" not in str(value)
            elif typing.get_origin(value):  # A name for annotations.
                is_wanted = not hasattr(typing, member)
            else:
                is_inside = not is_module or home == root or value.__name__.startswith(module.__name__)
                is_wanted = is_inside and is_own(value, package)
            if is_wanted and recording.add(path, value) and is_module:
                pending.append((path, value))


def addons_entries():
    """From its source, since it can be imported only beside an older Keras."""
    folder = pathlib.Path(importlib.util.find_spec("tensorflow_addons").origin).parent
    for file in sorted(folder.glob("*/__init__.py")):
        home = f"compat.addons.{file.parent.name}"
        imports = [node for node in ast.parse(file.read_text()).body if isinstance(node, ast.ImportFrom)]
        if imports:
            yield {"paths": [home], "kind": "module"}
        for module in sorted(
            {node.module.rpartition(".")[2] for node in imports} - {a.name for n in imports for a in n.names}
        ):
            yield {"paths": [f"{home}.{module}"], "kind": "module"}
        for node in imports:
            for name in (alias.name for alias in node.names):
                paths = [f"{home}.{name}", f"{home}.{node.module.rpartition('.')[2]}.{name}"]
                bases = {"bases": ["keras.Layer"]} if file.parent.name in ("layers", "rnn") else {}
                yield {"paths": paths, **({"kind": "class", **bases} if name[0].isupper() else {"kind": "function"})}


def record():
    recording = Recording()
    for root, name in ROOTS.items():
        add_package(recording, root, name)
    public = {id(value): value for value in recording.kept if inspect.isclass(value)}
    return [
        *({"paths": paths, **recording.describe(value, public)} for paths, value in recording.things),
        *addons_entries(),
    ]


if __name__ == "__main__":
    text = json.dumps(record(), separators=(",", ":"))
    (FOLDER / "companions.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))

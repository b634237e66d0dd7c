"""Records the names of TensorFlow and its two Kerases, for torchtfdata/_names/catalogue.py, which gives the format.

Run it with a Python that has tensorflow, keras and tf_keras: `python scripts/record_names.py`.
"""

import collections
import contextlib
import enum
import functools
import gzip
import importlib
import inspect
import json
import os
import pathlib
import pkgutil
import re
import sys
import typing

FOLDER = pathlib.Path(__file__).parent.parent / "torchtfdata" / "unoffered"

# Where two have the same name, the earlier wins.
PUBLIC = (
    ("keras", "keras._tf_keras.keras"),
    ("keras", "keras"),
    ("", "tensorflow"),
    ("compat.v1", "tensorflow.compat.v1"),
    ("keras", "tf_keras.api._v2.keras"),
)
NAMESPACE = re.compile(r"tensorflow\.(_api|compat|experimental)|tf_keras\.api|keras\.(?!src|api)")
LEFT_OUT = re.compile(r"(keras|compat\.v[12]|compat\.v1\.compat)$")
KERAS_PARTS = re.compile(r"(?:compat\.v1\.(keras)|(keras|initializers|losses|metrics|optimizers))$")
SPECIAL = ("__internal__", "__operators__", "__version__")

# The private modules that TensorFlow loads itself are recorded, and all within these packages.
PRIVATE = re.compile(r"tensorflow\.(python|core|dtensor|(compiler|tools)($|\.tf2xla|\.docs))|keras\.src")
ALSO_LOADED = (
    "python.client", "python.compiler.tensorrt", "python.data", "python.eager", "python.feature_column",
    "python.framework", "python.keras", "python.layers", "python.lib.io", "python.ops", "python.platform",
    "python.profiler", "python.saved_model", "python.summary", "python.tools", "python.tpu", "python.training",
    "python.util", "core.example", "core.framework", "core.protobuf", "compiler.tf2xla.python", "tools.docs",
)  # fmt: skip
NOT_LOADED = re.compile(r"test|benchmark|\._|_cli$|\.api\b|\.docs\.(?!doc_controls)")
NOT_RECORDED = re.compile(r"\._|\.pywrap|\.debug\.|\.autograph\.|keras\.src\.backend\.")


def is_plain(value):
    return value is None or type(value) in (bool, int, float) or (type(value) is str and len(value) <= 80)


def joined(path, name):
    return f"{path}.{name}".lstrip(".")


class Recording:
    def __init__(self):
        self.things = []  # Each as (its paths, the first object found under them).
        self.by_path, self.by_id = {}, {}
        self.kept = []  # Ids are unique only among live objects.

    def add(self, path, value):
        """Whether `value` is new."""
        is_new = is_plain(value) or id(value) not in self.by_id
        if path not in self.by_path:
            if is_new:
                self.things.append(([], value))
            self.link(path, self.things[-1] if is_new else self.by_id[id(value)])
        if is_new and not is_plain(value):
            self.by_id[id(value)] = self.by_path[path]
            self.kept.append(value)
        return is_new

    def link(self, path, thing):
        self.by_path[path] = thing
        thing[0].append(path)

    def add_public(self, root, module):
        """Breadth first, so that a thing's first path is its shortest."""
        if root:
            self.add(root, module)
        pending = collections.deque([(root, module)])
        while pending:
            home, module = pending.popleft()
            for name in dir(module):
                path = joined(home, name)
                if (name.startswith("_") and name not in SPECIAL) or LEFT_OUT.match(path):
                    continue
                if part := KERAS_PARTS.match(path):
                    self.link(path, self.by_path["keras" if part[1] else f"keras.{part[2]}"])
                    continue
                value = getattr(module, name)
                if not inspect.ismodule(value):
                    if getattr(value, "__name__", "") != "LegacyOptimizerWarning":  # Keras 2 has the real ones.
                        self.add(path, value)
                elif NAMESPACE.match(value.__name__) and self.add(path, value):
                    pending.append((path, value))

    def add_private(self, name, module, imported):
        home = name.removeprefix("tensorflow.")
        for member, value in sorted(vars(module).items()):
            path = f"{home}.{member}"
            if member.startswith("__") or member.endswith("_eager_fallback") or inspect.ismodule(value):
                continue
            origin = getattr(value, "__module__", None) if callable(value) else None
            if path in self.by_path or (origin != name and not imported):
                continue
            if twin := self.keras_twin(path, value):
                self.link(path, twin)
                self.by_id.setdefault(id(value), twin)
            elif origin == name or id(value) in self.by_id or (member[0] != "_" and is_tensorflows(member, value)):
                self.add(path, value)

    def keras_twin(self, path, value):
        """`tensorflow.python.keras` is an old copy of Keras, so only their names tie its things to the public ones."""
        if not path.startswith("python.keras.") or not (inspect.isclass(value) or inspect.isfunction(value)):
            return None
        if not value.__module__.startswith("tensorflow.python.keras."):
            return None
        package = value.__module__.split(".")[3]
        homes = ("keras", "keras.layers") if package == "engine" else (f"keras.{package}",)
        return next(filter(None, (self.by_path.get(f"{home}.{value.__name__}") for home in homes)), None)

    def reference(self, kind):
        if kind is type(None):
            return "types:NoneType"
        thing = self.by_id.get(id(kind))
        return thing[0][0] if thing and not is_foreign(kind) else f"{kind.__module__}:{kind.__name__}"

    def describe(self, value, public):
        if is_plain(value):
            return {"kind": "constant", "value": value}
        if inspect.ismodule(value):
            return {"kind": "module"}
        if typing.get_origin(value) is typing.Union:
            kinds = [kind for kind in typing.get_args(value) if inspect.isclass(kind)]
            return {"kind": "class", "heirs": [self.reference(kind) for kind in kinds]}
        if typing.get_origin(value):
            return {"kind": "class"}
        if not inspect.isclass(value):
            return {"kind": "function" if callable(value) else "object"}
        if is_foreign(value):
            target = f"{value.__module__}:{value.__name__}"
            return {"kind": "link", "value": target.replace("numpy:bool", "numpy:bool_")}  # NumPy 1 has only that.
        if issubclass(value, enum.Enum):
            members = {name: each.value for name, each in value.__members__.items()}
            values = {name: each if is_plain(each) else repr(each) for name, each in members.items()}
            return {"kind": "enum", "value": values, "is_int": issubclass(value, int)}
        return {"kind": "class", **self.describe_class(value, public)}

    def describe_class(self, kind, public):
        known = [base for base in kind.__mro__[1:] if id(base) in public or is_builtin_error(base)]
        bases = [base for base in known if not any(base in other.__mro__[1:] for other in known)]
        owners = [owner for owner in kind.__mro__ if not any(owner in base.__mro__ for base in (*bases, object))]
        names = sorted({name for owner in owners for name in vars(owner) if not name.startswith("_")})
        members = {name: inspect.getattr_static(kind, name) for name in names}
        fields = getattr(getattr(kind, "DESCRIPTOR", None), "fields", ())
        details = {
            "bases": list(dict.fromkeys(map(self.reference, bases))),
            "heirs": sorted({self.reference(heir) for heir in public.values() if kind in heir.__mro__[1:]}),
            "methods": [name for name, member in members.items() if is_method(member)],
            "constants": {
                name: member for name, member in members.items() if name.isupper() and is_plain(member)
            } | proto_constants(kind),
            "parts": {
                field.name: self.reference(field.message_type._concrete_class)
                for field in fields
                if field.message_type
                and not field.is_repeated
                and id(getattr(field.message_type, "_concrete_class", None)) in self.by_id
            },
        }  # fmt: skip
        return {key: detail for key, detail in details.items() if detail}


def is_tensorflows(name, value):
    """As opposed to what a module imports from another library."""
    if name.isupper():
        return "://" not in str(value)
    is_own = str(getattr(value, "__module__", "")).startswith(("tensorflow", "keras"))
    return callable(value) and (is_own or isinstance(value, functools.partial))


def is_foreign(kind):
    return kind.__module__ in ("builtins", "numpy")


def is_builtin_error(kind):
    return kind.__module__ == "builtins" and issubclass(kind, BaseException)


def is_method(member):
    return inspect.isroutine(member) or isinstance(member, (classmethod, staticmethod))


def proto_constants(kind):
    values = getattr(getattr(kind, "DESCRIPTOR", None), "enum_values_by_name", {})
    return {name: value.number for name, value in sorted(values.items())}


def private_modules():
    for path in ALSO_LOADED:
        package = importlib.import_module(f"tensorflow.{path}")
        pending = [package]
        for package in pending:
            for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
                if not NOT_LOADED.search(found.name):
                    with contextlib.suppress(Exception):  # Some need packages that only Google has.
                        module = importlib.import_module(found.name)
                        pending += [module] if found.ispkg else []
    return {
        name: sys.modules[name] for name in sorted(sys.modules) if PRIVATE.match(name) and not NOT_RECORDED.search(name)
    }


def record():
    os.environ["TF_USE_LEGACY_KERAS"] = "1"  # Or compat.v1.layers and nn.rnn_cell are empty.
    recording = Recording()
    for path, name in PUBLIC:
        recording.add_public(path, importlib.import_module(name))
    public = {id(value): value for value in recording.kept if inspect.isclass(value) and not is_foreign(value)}
    public_paths = set(recording.by_path)
    modules = private_modules()
    for name, module in modules.items():
        recording.add(name.removeprefix("tensorflow."), module)
    for imported in (False, True):  # So that a thing's first path is where it is defined.
        for name, module in modules.items():
            recording.add_private(name, module, imported)
    files = {"public": [], "private": []}
    for paths, value in recording.things:
        details = recording.describe(value, public)
        if shown := [path for path in paths if path in public_paths]:
            files["public"].append({"paths": shown, **details})
            details = {"kind": "link", "value": shown[0]}
        if hidden := paths[len(shown) :]:
            files["private"].append({"paths": hidden, **details})
    return files


if __name__ == "__main__":
    for name, entries in record().items():
        text = json.dumps(entries, separators=(",", ":"))
        (FOLDER / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))

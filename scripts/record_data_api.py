"""Records TensorFlow's public `tf.data` names and their parameters, for tests/data/test_data_api.py.

Run it with a Python that has TensorFlow: `python scripts/record_data_api.py`.
"""

import enum
import inspect
import json
import pathlib

RECORDING = pathlib.Path(__file__).parent.parent / "tests" / "samples" / "tf_data_api.json"


def parameters(function):
    """Each parameter as it would be written in a `def`."""
    written = []
    for parameter in inspect.signature(function).parameters.values():
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
        written.append(stars + parameter.name + default)
    return [parameter for parameter in written if parameter not in ("self", "cls")]


def public(owner):
    return [name for name in dir(owner) if not name.startswith("_")]


def describe(value, path, inherited):
    """Yields each dotted name, with a function's parameters, a constant's value, or None."""
    if inspect.ismodule(value):
        yield path, None
        for name in public(value):
            yield from describe(getattr(value, name), f"{path}.{name}", inherited)
    elif inspect.isclass(value):
        is_enum = issubclass(value, enum.Enum)
        yield path, None if is_enum or inspect.isabstract(value) else parameters(value.__init__)
        for name in value.__members__ if is_enum else public(value):
            if path == "data.Dataset" or not (issubclass(value, inherited) and hasattr(inherited, name)):
                member = getattr(value, name)
                yield f"{path}.{name}", parameters(member) if inspect.isfunction(member) else None
    else:
        yield path, parameters(value) if callable(value) else value


if __name__ == "__main__":
    import tensorflow as tf

    names = dict(describe(tf.data, "data", tf.data.Dataset))
    RECORDING.write_text("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in names.items()) + "\n}\n")

"""Features from `features.json`. Its classes are TFDS's, or those that the program has defined; none is imported.

TFDS has written three forms, which may be nested in each other:

- `{"pythonClassName": ..., "image": {...}}`, a protobuf message in JSON;
- `{"type": ..., "content": {...}, "proto_cls": ...}`, where only the content is such a message;
- `{"type": ..., "content": {...}}`, where the content is the class's arguments.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from torchtfdata._values import dtypes
from torchtfdata.tfds import features
from torchtfdata.tfds.connectors import DEFINED
from torchtfdata.tfds.folders import fields_of, inside, read_text

_PACKAGE = "tensorflow_datasets.core.features."
_ABOUT = ("python_class_name", "description", "value_range")


class _Node:
    """One feature's entry. `path` is the names that lead to it."""

    def __init__(self, entry: dict[str, Any], folder: str, path: tuple[str, ...]) -> None:
        self.folder, self.path = folder, path
        content: Any
        fields = fields_of(entry)
        self.doc = features.Documentation(fields.get("description"), fields.get("value_range"))
        if "type" in fields:
            self.class_name, content, self.is_message = fields["type"], fields["content"], bool(fields.get("proto_cls"))
        else:
            self.class_name, self.is_message = fields["python_class_name"], "json_feature" not in fields
            content = next((value for name, value in fields.items() if name not in _ABOUT), {})
            content = content if self.is_message else content["json"]
        self.content = json.loads(content) if isinstance(content, str) else content
        self.fields = fields_of(self.content)

    def build(self) -> features.FeatureConnector:
        name = self.class_name.rpartition(".")[2]
        is_usual = self.class_name.startswith(_PACKAGE) and name in _MAKERS
        self.kind: Any = getattr(features, name) if is_usual else DEFINED.get(self.class_name)
        about = f"feature {'/'.join(self.path)!r} is of the class {self.class_name!r}"
        if self.kind is None:
            raise ValueError(
                f"{about}, which is not defined. Import its module first, if it is your program's. Of TFDS's own, "
                f"{', '.join(sorted(_MAKERS))} are known. TFRecordDataset reads the files as they are."
            )
        # The nearest class that says how to read the entry.
        reader = next(base for base in self.kind.__mro__ if "from_json_content" in vars(base) or _is_usual(base))
        if _is_usual(reader):
            feature = _MAKERS[reader.__name__](self)
        elif self.is_message:
            raise NotImplementedError(
                f"{about}, whose from_json_content takes one of TFDS's messages; only dicts are offered"
            )
        else:
            feature = self.kind.from_json_content(self.content)
        feature.doc = self.doc
        return feature

    def child(self, entry: dict[str, Any], *name: str) -> features.FeatureConnector:
        return _Node(entry, self.folder, (*self.path, *name)).build()

    def given(self, **defaults: Any) -> dict[str, Any]:
        return {
            name: default if self.fields.get(name) in (None, "") else self.fields[name]
            for name, default in defaults.items()
        }

    def number(self, name: str) -> int | None:
        return _size(self.fields.get(name)) or None

    def shape(self) -> tuple[int | None, ...]:
        shape = self.fields.get("shape", ())
        return tuple(map(_size, shape.get("dimensions", ()) if isinstance(shape, dict) else shape))

    def dtype(self, default: str | None = None) -> dtypes.DType:
        name = self.fields.get("dtype", default) if default else self.fields["dtype"]
        try:
            return dtypes.string if name in ("object", "str") else dtypes.as_dtype(str(name))
        except TypeError:
            raise ValueError(f"feature {'/'.join(self.path)!r} has the unknown dtype {name!r}") from None

    def class_names(self) -> list[str] | None:
        stem = "-".join(name.replace("/", ".") for name in self.path)
        text = read_text(inside(self.folder, f"{stem}.labels.txt"))
        return None if text is None else [name for line in text.split("\n") if (name := line.strip())]


def _is_usual(kind: type) -> bool:
    return kind.__name__ in _MAKERS and kind is getattr(features, kind.__name__)


def _size(value: Any) -> int | None:
    """Messages write 64-bit numbers as strings, and -1 for what is unknown."""
    return None if value is None or int(value) < 0 else int(value)


def _dict(node: _Node) -> Any:
    entries = node.content.get("features", {}) if node.is_message else node.content
    return node.kind({name: node.child(entry, name) for name, entry in entries.items()})


def _tensor(node: _Node) -> Any:
    options = node.given(encoding="none", minimum=None, maximum=None, optional=False)
    return node.kind(shape=node.shape(), dtype=node.dtype(), **options)


def _text(node: _Node) -> Any:
    # Old data sets with a text encoder hold its numbers.
    return features.Tensor(shape=[None], dtype=dtypes.int64) if node.fields.get("use_encoder") else node.kind()


def _picture_arguments(node: _Node) -> dict[str, Any]:
    return {"shape": node.shape(), "dtype": node.dtype("uint8"), **node.given(encoding_format=None)}


def _labeled_image(node: _Node) -> Any:
    count = fields_of(node.fields.get("label", {})).get("num_classes", node.fields.get("labels"))
    return node.kind(labels=node.class_names() or _size(count), **_picture_arguments(node))


def _audio(node: _Node) -> Any:
    options = node.given(file_format=None, encoding="none", lazy_decode=False)
    return node.kind(shape=node.shape(), dtype=node.dtype(), sample_rate=node.number("sample_rate"), **options)


_MAKERS: dict[str, Callable[[_Node], features.FeatureConnector]] = {
    "Audio": _audio,
    "BBoxFeature": lambda node: node.kind(**node.given(bbox_format="REL_YXYX")),
    "ClassLabel": lambda node: node.kind(num_classes=node.number("num_classes"), names=node.class_names()),
    "Dataset": lambda node: node.kind(feature=node.child(node.fields["feature"]), length=node.number("length")),
    "FeaturesDict": _dict,
    "Image": lambda node: node.kind(**_picture_arguments(node), **node.given(use_colormap=False)),
    "LabeledImage": _labeled_image,
    "Scalar": lambda node: node.kind(node.dtype(), **node.given(optional=False)),
    "Sequence": lambda node: node.kind(feature=node.child(node.fields["feature"]), length=node.number("length")),
    "Tensor": _tensor,
    "Text": _text,
    "Translation": lambda node: node.kind(node.fields["languages"]),
    "TranslationVariableLanguages": lambda node: node.kind(node.fields.get("languages")),
    "Video": lambda node: node.kind(**_picture_arguments(node)),
}


def features_from(entry: dict[str, Any], folder: str) -> features.FeatureConnector:
    """The features that `entry` describes, with the class names that lie in `folder`."""
    return _Node(entry, folder, ()).build()

"""The names that belong to TensorFlow's runtime. Using one raises an error that gives the reason."""

from __future__ import annotations

from typing import Any, NoReturn

_NO_VARIANTS = "a dataset is a Python object here, not a variant tensor; pass or pickle the dataset itself"


class Refused:
    """Stands for a function, a class or a module. It can be imported and named, but not called."""

    def __init__(self, name: str, reason: str) -> None:
        self._name, self._reason = name, reason

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"tf.data.experimental.{self._name} is not offered: {self._reason}")

    def __getattr__(self, name: str) -> Refused:
        if name.startswith("_"):
            raise AttributeError(name)
        return Refused(f"{self._name}.{name}", self._reason)

    def __repr__(self) -> str:
        return f"<{self._name}, not offered: {self._reason}>"


distributed_save = Refused("distributed_save", "there is no tf.data service; use ds.save(path)")
to_variant = Refused("to_variant", _NO_VARIANTS)
from_variant = Refused("from_variant", _NO_VARIANTS)
get_model_proto = Refused("get_model_proto", "there is no autotuning model; use ds.explain(profile=n)")
make_saveable_from_iterator = Refused("make_saveable_from_iterator", "there is no Saver; use iterator.state_dict()")

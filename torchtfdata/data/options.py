"""`tf.data.Options`. Those that only tune TensorFlow's runtime are kept but have no effect."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from typing import Any, ClassVar


class AutoShardPolicy(enum.IntEnum):
    """`FILE` asks for an early cut and `DATA` forbids one. With `OFF`, `distribute` gives every rank everything."""

    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


class AutotuneAlgorithm(enum.Enum):
    DEFAULT = 0
    HILL_CLIMB = 1
    GRADIENT_DESCENT = 2
    MAX_PARALLELISM = 3
    STAGE_BASED = 4


class ExternalStatePolicy(enum.Enum):
    WARN = 0
    IGNORE = 1
    FAIL = 2


class _Group:
    """Named settings, each of one type. Unset ones read as their default, which is mostly None."""

    _types: ClassVar[dict[str, type]]
    _defaults: ClassVar[dict[str, Any]] = {}
    _aliases: ClassVar[dict[str, str]] = {}

    def __init__(self) -> None:
        groups = {name: kind() for name, kind in self._types.items() if issubclass(kind, _Group)}
        vars(self).update(_values=groups, _frozen=False)

    def __getattr__(self, name: str) -> Any:
        name = self._aliases.get(name, name)
        if name not in self._types:
            raise AttributeError(f"{type(self).__name__} has no option {name!r}")
        return self._values.get(name, self._defaults.get(name))

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self, name)
        name = self._aliases.get(name, name)
        if self._frozen:
            raise ValueError("the options of a dataset cannot be changed; pass new ones to with_options")
        if not isinstance(value, self._types[name]) and (value is not None or issubclass(self._types[name], _Group)):
            raise TypeError(f"option {name} takes {self._types[name].__name__}, but got {value!r}")
        self._values[name] = value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._types, *self._aliases]

    def __eq__(self, other: Any) -> bool:
        return type(self) is type(other) and settings_of(self) == settings_of(other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({settings_of(self)})"


class ThreadingOptions(_Group):
    """`private_threadpool_size` caps the threads that `AUTOTUNE` uses."""

    _types = dict.fromkeys(("max_intra_op_parallelism", "private_threadpool_size"), int)


class AutotuneOptions(_Group):
    _types: ClassVar = {
        "enabled": bool,
        "autotune_algorithm": AutotuneAlgorithm,
        **dict.fromkeys(("cpu_budget", "ram_budget", "initial_parallelism", "min_parallelism"), int),
    }


class DistributeOptions(_Group):
    """Set `split_among_workers` to False if your own code divides the data by `get_worker_info()`."""

    _types: ClassVar = {"auto_shard_policy": AutoShardPolicy, "num_devices": int, "split_among_workers": bool}
    _defaults: ClassVar = {"auto_shard_policy": AutoShardPolicy.AUTO}


class OptimizationOptions(_Group):
    """`map_vectorization` and `inject_prefetch` may be switched off. The others have no effect."""

    _types = dict.fromkeys(
        ("apply_default_optimizations", "filter_fusion", "filter_parallelization", "inject_prefetch",
         "map_and_batch_fusion", "map_and_filter_fusion", "map_fusion", "map_parallelization", "map_vectorization",
         "noop_elimination", "parallel_batch", "seq_interleave_prefetch", "shuffle_and_repeat_fusion"),
        bool,
    )  # fmt: skip


class ServiceOptions(_Group):
    _types: ClassVar = {"pinned": bool}


class Options(_Group):
    """Settings for a whole pipeline, given to `with_options`.

    >>> options = tf.data.Options()
    >>> options.deterministic = False
    >>> tf.data.Dataset.range(3).with_options(options).batch(2).options().deterministic
    False
    """

    _types: ClassVar = {
        "autotune": AutotuneOptions,
        "dataset_name": str,
        "deterministic": bool,
        "experimental_distribute": DistributeOptions,
        "experimental_external_state_policy": ExternalStatePolicy,
        "experimental_optimization": OptimizationOptions,
        "experimental_service": ServiceOptions,
        "experimental_slack": bool,
        "experimental_symbolic_checkpoint": bool,
        "experimental_warm_start": bool,
        "framework_type": list,
        "threading": ThreadingOptions,
    }
    _aliases: ClassVar = {"experimental_deterministic": "deterministic", "experimental_threading": "threading"}

    def merge(self, options: Options) -> Options:
        """New options in which what `options` sets wins."""
        return options_from({**settings_of(self), **settings_of(options)})


def settings_of(group: _Group) -> dict[str, Any]:
    """What has been set, by dotted name."""
    settings = {}
    for name, value in group._values.items():
        if isinstance(value, _Group):
            settings.update({f"{name}.{inner}": item for inner, item in settings_of(value).items()})
        elif value != group._defaults.get(name) and value is not None:
            settings[name] = value
    return settings


def options_from(settings: Mapping[str, Any], frozen: bool = False) -> Options:
    options = Options()
    for dotted, value in settings.items():
        group, _, name = dotted.rpartition(".")
        setattr(getattr(options, group) if group else options, name, value)
    for part in (options, *options._values.values()):
        if isinstance(part, _Group):
            vars(part)["_frozen"] = frozen
    return options

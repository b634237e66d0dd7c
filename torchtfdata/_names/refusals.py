"""The error for a name that is not offered, and what it says takes that name's place."""

from __future__ import annotations

import re

# The first pattern that matches the start of a path (without "compat.vN." or "python.") gives the advice.
_ADVICE = (
    (
        r"(distribute|tpu)\b",
        "Training across devices moves to PyTorch itself (torch.distributed); "
        "Dataset.distribute gives each rank its share of the data.",
    ),
    (
        r"train\.(.*_producer|.*batch(_join)?|.*[qQ]ueue.*|Coordinator)(\.|$)|queue\b|(io\.)?\w*(Queue|Reader)\b",
        "Queues and readers need a graph; tf.data does their work.",
    ),
    (
        r"train\.(Checkpoint\w*|Saver)\b",
        "Save the dataset's state_dict() beside the model's; models and training move to PyTorch itself.",
    ),
    (r"tfds\.(core|download|\w*builder|folder_dataset)", "torchtfdata only reads folders that TFDS has prepared."),
    (
        r"data\.experimental\.service\.(Dispatch|Worker)",
        "A Ray cluster takes the service's place; start one, and give service.distribute its address.",
    ),
    (
        r"data\.experimental\.service\.(register_dataset|from_dataset_id)",
        "Datasets are not registered; build the dataset in each process, and apply service.distribute.",
    ),
    (r"data\.experimental\.service\.CrossTrainerCache", "Let the trainers read one ds.cache(filename)."),
    (r"data\.experimental\.distributed_save", "Use ds.save(path)."),
    (r"data\.experimental\.(from|to)_variant", "A dataset is a Python object here; pass the dataset itself."),
    (r"data\.experimental\.get_model_proto", "There is no autotuning model; use ds.explain(profile=n)."),
    (r"data\.experimental\.make_saveable", "There is no Saver; use iterator.state_dict()."),
    (
        r"(engine|runtime|stages)$",
        "A dataset that an earlier release pickled must be built again; what it saved still loads.",
    ),
    (r"(app|flags)$", "Use absl.app and absl.flags, which it stood for."),
    (r"contrib\b", "TensorFlow 2 dropped it; most of contrib.data is in tf.data.experimental."),
    (r"feature_column\b", "tf.keras.layers has layers for hashing, vocabularies and buckets."),
    (
        r"(keras|train|training)\.|(estimator|layers|losses|metrics|optimizers|initializers|saved_model|summary|lite"
        r"|profiler|mixed_precision|quantization|autodiff|Module|GradientTape|hessians|\w*[gG]radients?|\w*_initializer"
        r"|grad_pass_through|\w*variables?(_scope)?|assign\w*)\b|nn\.\w*(loss|entropy|rnn|RNN|sampler|ctc)",
        "torchtfdata covers input pipelines; models and training move to PyTorch itself (torch.nn, torch.optim).",
    ),
    (
        r"\w*(Session|Graph|_graph|placeholder|ConfigProto|GPUOptions)|\w*collection",
        "Graphs and sessions serve only to read datasets here; models and training move to PyTorch itself.",
    ),
)
_SEE_THE_LIST = "torchtfdata lists its names in docs/names.md."


class NotOfferedError(NotImplementedError, AttributeError):
    """A name that TensorFlow has, and this library lacks, was put to use."""


def advice(path: str) -> str:
    """What takes the place of `tf.<path>`; empty if there is nothing to say."""
    bare = re.sub(r"^(compat\.(v[12]|addons)\.)*(python\.)?", "", path)
    return next((text for pattern, text in _ADVICE if re.match(pattern, bare)), "")


def shown(path: str) -> str:
    """A path as users write it."""
    path = re.sub(r"^compat\.(?=(addons|graphics|text)\b)", "tensorflow_", path)
    return path if re.match(r"tfds\b|tensorflow_", path) else f"tf.{path}"


def explanation(path: str) -> str:
    return f"{shown(path)} is not offered. {advice(path) or _SEE_THE_LIST}"

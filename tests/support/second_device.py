"""A second device for tests: a GPU, or one that `second_device.cpp` makes on the CPU and holds to CUDA's rules."""

import contextlib
import ctypes
import dataclasses
import functools
import hashlib
import pathlib
import re
import subprocess
import types
import warnings

import filelock
import pytest
import torch

SOURCE = pathlib.Path(__file__).with_suffix(".cpp")

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
on_each_device = pytest.mark.parametrize("kind", ["simulated", pytest.param("cuda", marks=needs_cuda)])

_INTEGER = "(Byte|Char|Short|Int|Long)"
# Kernels that the CPU has and CUDA lacks, from the dtypes that torch's own tests list for each (`op_db`). They say
# little about the last two kinds, so there only the plainest kernels are taken to exist.
_NOT_ON_CUDA = re.compile(
    "|".join(
        (
            rf"((add|badd)?b?mm|addmv|mv|v?dot|convolution|(avg|max)_pool\w*) {_INTEGER}",
            r"(igammac?|angle|histc) (Half|BFloat16)",
            r"_?(histogram\w*|upsample\w* Byte)",
            r"scatter_reduce (Bool|Complex)",
            r"(?!(cat|fill_|zero_|eq|ne|equal) )\w+ .*UInt(16|32|64)",
            r"(?!(add|sub|mul|div|eq|ne|lt|le|gt|ge|where|bitwise_\w+|fill_|masked_fill_|_index_put_impl_) ).*@host",
        )
    )
)
# CUDA learns the size of their result, or a value, on the device, and waits for it.
_WAITING = re.compile(r"(nonzero|masked_select|_?unique\w*|bincount|repeat_interleave|equal|_linalg_(eigh|svd))\b")
# CUDA leaves these to an assertion that ends the process's use of the GPU, or does not look at all.
_UNCHECKED = re.compile("out of (bounds|range)|ZeroDivisionError|can not be negative|non-negative")


@functools.cache
def _library():
    if torch.__version__ < "2.10":
        pytest.skip("the simulated device is written for the C++ interface of torch 2.10 and later")
    home = pathlib.Path(torch.__file__).parent
    version = hashlib.sha256(SOURCE.read_bytes() + torch.__version__.encode()).hexdigest()[:16]
    built = SOURCE.parents[2] / "build" / f"second_device-{version}.so"
    built.parent.mkdir(exist_ok=True)
    with filelock.FileLock(built.with_suffix(".lock")):
        if not built.exists():
            from torch.utils.cpp_extension import include_paths  # conda keeps the headers outside the package.

            flags = [f"-I{path}" for path in include_paths()]
            flags += [f"-L{home}/lib", f"-Wl,-rpath,{home}/lib", "-ltorch_cpu", "-lc10"]
            subprocess.run(["c++", "-std=c++20", "-shared", "-fPIC", SOURCE, "-o", built, *flags], check=True)
    library = ctypes.CDLL(built)
    library.take_log.restype = ctypes.c_char_p
    # It keeps torch's spare name: a renamed backend would become the accelerator of every later test.
    module = types.SimpleNamespace(_is_in_bad_fork=lambda: False, manual_seed_all=lambda seed: None)
    torch._register_device_module("privateuseone", module)
    return library


def device_of_kind(kind):
    """`kind` is "simulated" or "cuda"."""
    if kind == "simulated":
        _library()
    return torch.device("privateuseone" if kind == "simulated" else kind, 0)


@dataclasses.dataclass
class Activity:
    """What the device was asked to do. On CUDA only `waits` is filled.

    Attributes:
        kernels: Each with its operands' dtypes.
        waits: The reason for each time that the host waited.
        uploads: The bytes of each copy from the host for which it did not.
        faults: What CUDA would have refused, or would not have checked.
    """

    kernels: list = dataclasses.field(default_factory=list)
    waits: list = dataclasses.field(default_factory=list)
    uploads: list = dataclasses.field(default_factory=list)
    faults: list = dataclasses.field(default_factory=list)

    def add(self, line):
        kind, text = line.replace("aten::", "").split(" ", 1)
        if kind == "kernel":
            self.kernels.append(text)
            self.waits += [text] if _WAITING.match(text) else []
            self.faults += [f"CUDA has no {text}"] if _NOT_ON_CUDA.match(text) else []
        elif kind == "raised":
            self.faults += [f"CUDA does not check {text}"] if _UNCHECKED.search(text) else []
        elif kind == "wait":
            self.waits.append(text)
        else:
            self.uploads.append(int(text))


@contextlib.contextmanager
def watching(device):
    """Gives an `Activity`, which is filled at the end of the block."""
    activity = Activity()
    if device.type == "cuda":
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                yield activity
            finally:
                torch.cuda.set_sync_debug_mode("default")
        activity.waits = [f"{w.filename}:{w.lineno}" for w in caught if "called a synchronizing" in str(w.message)]
        return
    _library().take_log()
    try:
        yield activity
    finally:
        for line in _library().take_log().decode().splitlines():
            activity.add(line)

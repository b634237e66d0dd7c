"""Builds each torchtfdata/_formats/native/_NAME.c as an optional extension. The rest is in pyproject.toml."""

import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup

NATIVE = Path("torchtfdata/_formats/native")
# The buffer protocol joined the limited API in 3.11, and free-threaded builds have no limited API.
LIMITED = sys.version_info >= (3, 11) and not sysconfig.get_config_var("Py_GIL_DISABLED")

setup(
    ext_modules=[
        Extension(
            ".".join(source.with_suffix("").parts),
            [source.as_posix()],
            depends=[header.as_posix() for header in sorted(NATIVE.glob("*.h"))],
            define_macros=[("Py_LIMITED_API", "0x030B0000")] if LIMITED else [],
            extra_compile_args=["/O2" if sys.platform == "win32" else "-O3"],
            py_limited_api=LIMITED,
            optional=True,
        )
        for source in sorted(NATIVE.glob("_*.c"))
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if LIMITED else {},
)

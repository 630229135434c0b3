"""Builds the native kernels. Where that fails, as without a compiler, the package installs and uses plain JAX."""

import os
import sys
from importlib.resources import files
from pathlib import Path

from setuptools import Extension, setup

SOURCES = Path("jaxfourier/kernels/cpp")
FLAGS = "-std=c++17 -O3 -g0 -fopenmp-simd -fno-trapping-math -fvisibility=hidden -Wall -Wextra -Wno-psabi"

native = Extension(
    "jaxfourier.kernels._native",
    [(SOURCES / "handlers.cc").as_posix()],
    depends=sorted(header.as_posix() for header in SOURCES.glob("*.h")),
    extra_compile_args=[*FLAGS.split(), "-isystem", str(files("jaxlib") / "include")],
    libraries=["dl"] if sys.platform == "linux" else [],  # apart from the C library before glibc 2.34
    optional="-Werror" not in os.environ.get("CXXFLAGS", "").split(),  # whoever asks for errors wants to see them
    py_limited_api=True,  # it is loaded with ctypes, and uses nothing of Python's
)
setup(ext_modules=[native], options={"bdist_wheel": {"py_limited_api": "cp311"}})

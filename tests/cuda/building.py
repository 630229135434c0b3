"""Building the kernels for a CPU, and launching them there under a sanitizer."""

import os
import subprocess
from pathlib import Path

import jax
import numpy as np

from jaxfourier.kernels.cuda.nvrtc import SOURCES

HERE = Path(__file__).parent
FLAGS = "-std=c++20 -g1 -fno-strict-aliasing -Wall -Wextra -Werror -Wno-unknown-pragmas -Wno-clobbered".split()


def build(folder, main, *flags, sources=SOURCES, names=None):
    names = names or sorted(path.stem for path in sources.glob("*.cu"))
    lines = [f'#include "{header}"' for header in sorted(sources.glob("*.cuh"))]
    lines += [f'namespace {name}_cu {{\n#include "{sources / name}.cu"\n}}' for name in names]
    entries = ", ".join(f'{{"{name}", emulation::with_parameters({name}_cu::{name})}}' for name in names)
    lines.append(f"inline const std::map<std::string, std::pair<emulation::Kernel, size_t>> kernels{{{entries}}};")
    (folder / "kernels.inc").write_text("\n".join(lines))
    built = folder / Path(main).stem
    subprocess.run([os.environ.get("CXX", "g++"), *FLAGS, *flags, "-I", folder, HERE / main, "-o", built], check=True)
    return built


def build_stand_in(folder):
    headers = "-I", SOURCES.parent / "cpp", "-isystem", jax.ffi.include_dir()
    return build(folder, "stand_in.cc", "-O2", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", *headers)


def build_replay(folder, sanitizer, **options):
    return build(folder, "replay.cc", "-O1", f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", **options)


def replaying(program, folder):
    """In place of `call.execute`. What a kernel has not written is all ones, which is NaN or -1."""

    def execute(name, card, inputs, outputs, *, runs, blocks, threads, shared_bytes, meets):
        blanks = [np.full(a.size * a.dtype.itemsize, 255, np.uint8).view(a.dtype).reshape(a.shape) for a in outputs]
        buffers, command = [*map(np.asarray, inputs), *blanks], [name, runs, blocks, threads, shared_bytes, int(meets)]
        for place, a in enumerate(buffers):
            a.tofile(folder / str(place))
            command += [folder / str(place), a.nbytes // len(a) * (len(a) > 1), *a.shape[1:3]]
        # The sanitizers of some compilers cannot map their shadow memory where addresses are very random.
        done = subprocess.run(
            ["setarch", "-R", program, *map(str, command)],
            env={"TSAN_OPTIONS": "halt_on_error=1", "ASAN_OPTIONS": "detect_leaks=0", "PATH": os.environ["PATH"]},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr[:6000]
        after = [np.fromfile(folder / str(place), a.dtype).reshape(a.shape) for place, a in enumerate(buffers)]
        assert all(a.tobytes() == b.tobytes() for a, b in zip(buffers, after[: len(inputs)], strict=False))
        return after[len(inputs) :]

    return execute

"""The command line keeps compiled programs on disk, so that only the first run of a size waits for them."""

import os
import warnings
from pathlib import Path

import jax

_MOST_BYTES = 128 << 20  # a few hundred programs; those used least recently go first


def keep_compiled_programs() -> None:
    """Unless the user has chosen a folder, or turned the cache off, with JAX's own settings."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "jaxfourier")
        jax.config.update("jax_compilation_cache_dir", os.path.expanduser(folder))  # noqa: PTH111 (it never raises)
        jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        # JAX compiles again what it cannot read, and goes on where it cannot write.
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")

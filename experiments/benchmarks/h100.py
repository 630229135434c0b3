"""XLA's compiler for an H100, without the device."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import topologies

from experiments.tables import Row
from jaxfourier.kernels import gpu
from jaxfourier.kernels.dispatch import KERNELS

_TARGET = """
gpu_device_info {
  threads_per_block_limit: 1024  threads_per_warp: 32  threads_per_core_limit: 2048  core_count: 132  fpus_per_core: 128
  shared_memory_per_block: 49152  shared_memory_per_block_optin: 232448  shared_memory_per_core: 233472
  block_dim_limit_x: 2147483647  block_dim_limit_y: 65535  block_dim_limit_z: 65535
  registers_per_core_limit: 65536  registers_per_block_limit: 65536  cuda_compute_capability { major: 9 }
  memory_bandwidth: 3352320000000  l2_cache_size: 52428800  clock_rate_ghz: 1.98  device_memory_size: 84942979072
}
platform_name: "CUDA"
dnn_version_info { major: 9 minor: 10 }
device_description_str: "NVIDIA H100"
"""


@functools.cache
def _device() -> Any:
    return topologies.get_topology_desc("h100", "cuda", target_config=_TARGET, topology="1x1x1").devices[0]


def compile_for_h100(function: Callable[..., Any], *arguments: Any, donate: tuple[int, ...] = ()) -> Any:
    """It needs JAX's CUDA plugin, and JAX_PLATFORMS=cpu."""
    sharding = jax.sharding.SingleDeviceSharding(_device())
    shapes = jax.tree.map(lambda a: a.update(sharding=sharding), jax.eval_shape(lambda: arguments))
    h100 = jax.sharding.AbstractDevice("NVIDIA H100", None, "gpu")  # which Pallas asks for, from JAX 0.11 on
    with jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=h100)):
        return jax.jit(function, donate_argnums=donate).lower(*shapes).compile()


def compile_kernels() -> Iterator[Row]:
    """Each Pallas kernel, alone and under `vmap`, as the library would call it."""
    for kernel in (kernel for kernel in KERNELS.values() if kernel.name in gpu.SAMPLES):
        for arrays, sizes in gpu.SAMPLES[kernel.name](np.random.default_rng(0)):
            call, batch = functools.partial(kernel, **sizes), [np.stack([a] * 3) for a in arrays]
            texts = (compile_for_h100(f, *on).as_text() for f, on in ((call, arrays), (jax.vmap(call), batch)))
            if not all("triton" in text for text in texts):
                raise RuntimeError(f"{kernel.name} was compiled as plain JAX: is JAXFOURIER_KERNELS set?")
            yield {"kernel": kernel.name, "first array": " x ".join(map(str, arrays[0].shape)), "compiled": True}

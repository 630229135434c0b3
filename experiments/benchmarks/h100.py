"""XLA's compiler for an H100, without the device."""

import functools
from collections.abc import Callable
from typing import Any
from unittest import mock

import jax
from jax.experimental import topologies

from jaxfourier.kernels import cuda, native
from jaxfourier.kernels.cuda import call
from jaxfourier.kernels.cuda.launches import Card

H100 = Card(architecture=90, cores=132, shared_memory=232448)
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
    device = topologies.get_topology_desc("h100", "cuda", target_config=_TARGET, topology="1x1x1").devices[0]
    native.register(call.TARGET, device)
    return device


def compile_for_h100(function: Callable[..., Any], *arguments: Any, donate: tuple[int, ...] = ()) -> Any:
    """It needs JAX's CUDA plugin, NVRTC, and JAX_PLATFORMS=cpu. With no card, there is no check at first use."""
    sharding = jax.sharding.SingleDeviceSharding(_device())
    shapes = jax.tree.map(lambda a: a.update(sharding=sharding), jax.eval_shape(lambda: arguments))
    with mock.patch.multiple(cuda, card=lambda: H100, is_sound=lambda *_: True):
        return jax.jit(function, donate_argnums=donate).lower(*shapes).compile()

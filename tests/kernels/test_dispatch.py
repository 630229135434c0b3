"""What a user may do to `fwht`, and to any kernel, whichever implementation then runs."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.linalg import hadamard

import jaxfourier as jf
from jaxfourier import kernels
from jaxfourier.kernels import cuda, dispatch

A, H = np.random.default_rng(0).standard_normal((3, 5, 64), np.float32), hadamard(64)


def test_derivatives_of_any_order_and_batches_along_any_axis():
    np.testing.assert_allclose(jax.jvp(jf.fwht, (A,), (2 * A,))[1], 2 * A @ H, atol=1e-4)
    np.testing.assert_allclose(jax.grad(lambda a: (jf.fwht(a) * A).sum())(A), A @ H, atol=1e-4)
    np.testing.assert_allclose(jax.hessian(lambda a: (jf.fwht(a) ** 2).sum())(A[0, 0]), 128 * np.eye(64), atol=1e-4)
    np.testing.assert_allclose(jax.vmap(jax.vmap(jf.fwht, 1), 2)(A.T), A @ H, atol=1e-4)
    with jax.disable_jit():
        np.testing.assert_allclose(jf.fwht(A), A @ H, atol=1e-4)


@pytest.mark.parametrize("x64", [False, True])
def test_every_dtype_and_empty_batches(x64):
    whole = np.sign(A).astype(np.int8)
    with jax.enable_x64(x64):
        for dtype in [jnp.bfloat16, np.float16, np.float32, np.complex64] + [np.float64] * x64:
            out = jf.fwht(whole.astype(dtype))
            assert out.dtype == dtype and (np.asarray(out, complex) == whole @ H).all()
        assert jf.fwht(np.ones((0, 8), np.float32)).shape == (0, 8)


def test_a_kernel_under_nested_vmaps_with_shared_arguments():
    sets, rows = np.uint32([[1], [2], [3]]), np.uint32([[0b1010], [0b1100]])
    c, live = A[:, :, :3], np.int32([0, 1, 2, 3, 3])
    over_live = jax.vmap(lambda c, live: kernels.evaluate(sets, live, rows, c)[:4])
    want = (c * (np.arange(3) < live[:, None])) @ hadamard(4)[1:]
    np.testing.assert_allclose(jax.jit(jax.vmap(over_live, (0, None)))(c, live), want, atol=1e-6)


def test_an_export_holds_no_custom_call_and_takes_any_batch():
    shape = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("b"), 5, 64), np.float32)
    for argument in A, shape:
        exported = jax.export.export(jax.jit(jf.fwht), platforms=["cpu", "cuda", "tpu"])(argument)
        assert "custom_call @jaxfourier" not in exported.mlir_module()
        np.testing.assert_allclose(exported.call(A), A @ H, atol=1e-4)


def test_the_setting_chooses_the_implementation(monkeypatch):
    for setting, name in ("", "native"), ("plain", "plain"):
        monkeypatch.setenv("JAXFOURIER_KERNELS", setting)
        assert dispatch.in_use() == name
        text = jax.jit(lambda a: kernels.transform(a)).lower(A).as_text()
        assert ("custom_call @jaxfourier" in text) == (name == "native")
    monkeypatch.setenv("JAXFOURIER_KERNELS", "off")
    with pytest.raises(ValueError, match="'plain'"):
        dispatch.in_use()


def test_a_program_lowered_for_cuda_with_no_card_gets_plain_jax_and_no_warning(monkeypatch):
    monkeypatch.setattr(cuda, "card", lambda: None)
    text = jax.jit(lambda a: kernels.transform(a)).trace(A).lower(lowering_platforms=("cuda",)).as_text()
    assert "dot_general" in text


SEVERAL_DEVICES = """
import jax, numpy as np, scipy.linalg, jaxfourier as jf
from jax.sharding import AxisType, NamedSharding, PartitionSpec
a = np.random.default_rng(0).integers(9, size=(4, 16)).astype(np.float32)
want, rows = a @ scipy.linalg.hadamard(16), PartitionSpec("rows")
mesh = jax.make_mesh((2,), ("rows",), (AxisType.Auto,))
out = jf.fwht(jax.device_put(a, NamedSharding(mesh, rows)))
assert (out == want).all() and out.addressable_shards[0].data.shape == (2, 16)
assert (jax.shard_map(jf.fwht, mesh=mesh, in_specs=rows, out_specs=rows)(a) == want).all()
assert (jax.pmap(jf.fwht)(a.reshape(2, 2, 16)).reshape(4, 16) == want).all()
assert (jf.fwht(jax.device_put(a, jax.devices()[1])) == want).all()
"""


@pytest.mark.slow
def test_several_devices():
    subprocess.run([sys.executable, "-c", SEVERAL_DEVICES], env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}, check=True)

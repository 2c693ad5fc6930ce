"""What the manual says of JAX. It runs in a process of its own, as its threads survive no fork."""

import importlib.util

import pytest

from support import run_script

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="JAX is not installed")

CHECKS = """
import jax, jax.numpy as jnp, numpy as np, poolfold, pytest

def theirs(x):
    return jax.lax.reduce_window(x, -np.inf, jax.lax.max, (1, 1, 3, 3), (1, 1, 2, 2), "SAME")

def ours(x):
    return poolfold.max_pool(x, 3, stride=2, padding="same")

x = jax.random.normal(jax.random.key(0), (2, 3, 9, 8))
for array in (x, x.astype(jnp.bfloat16)):
    y = ours(array)
    assert type(y) is np.ndarray and y.dtype == array.dtype and np.array_equal(y, theirs(array))
assert np.array_equal(poolfold.ndimage.maximum_filter(x, (1, 1, 3, 3))[..., ::2, 1::2], theirs(x))
assert np.allclose(poolfold.tiles.apply(jax.jit(jnp.abs), x, 4, 2), abs(x))

like = jax.eval_shape(theirs, x)
assert np.array_equal(jax.jit(lambda x: jax.pure_callback(ours, like, x))(x), theirs(x))
for transform in (jax.jit, jax.vmap, jax.grad):
    with pytest.raises(TypeError, match="tracer"):
        transform(ours)(x)
with pytest.raises(ValueError, match="read-only"):
    poolfold.max_pool(x, 1, out=x + 1)
halves = jax.NamedSharding(jax.make_mesh((2,), ("batch",)), jax.sharding.PartitionSpec("batch"))
with pytest.raises(TypeError, match="numpy.asarray"):
    ours(jax.device_put(x, halves))
"""


def test_arrays_callbacks_and_refusals():
    run_script(CHECKS, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="2")

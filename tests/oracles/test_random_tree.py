import jax

import jaxfourier as jf


def test_x64_and_strict_promotion_give_the_same_tree():
    plain = str(jf.random_tree(jax.random.key(0), 9, 7))
    with jax.enable_x64(True), jax.numpy_dtype_promotion("strict"):
        tree = jf.random_tree(jax.random.key(0), 9, 7)
        assert str(tree) == plain and abs(tree([1] * 9)) == 1

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxfourier as jf
from tests import brute

X = brute.cube(4)


class Service:
    def __init__(self, fails_after=np.inf):
        self.asked, self.fails_after = [], fails_after

    def __call__(self, x):
        if len(self.asked) >= self.fails_after:
            raise KeyboardInterrupt
        self.asked += map(tuple, x.tolist())
        return x[:, 0] * x[:, 2]


class Tensor:
    """Like PyTorch's where it tracks gradients."""

    def __init__(self, values):
        self.tolist, self.detach = values.tolist, lambda: values

    def __array__(self, *_, **__):
        raise RuntimeError("detach it first")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda y: y[:, None],
        lambda y: (y < 0)[:, None].tolist(),
        lambda y: Tensor(y[:, None]),
        lambda y: [Tensor(value) for value in y],
        lambda y: jnp.asarray(y, jnp.bfloat16),
    ],
)
def test_columns_lists_and_tensors_are_answers(wrap):
    np.testing.assert_array_equal(jf.from_python(lambda x: wrap(x[:, 1]), 4, batch_size=5)(X), X[:, 1])


def test_a_jax_function_may_return_a_column_but_not_two():
    np.testing.assert_array_equal(jf.from_jax(lambda x: x[:, 1:2], 4)(X), X[:, 1])
    with pytest.raises(ValueError, match="pick one"):
        jf.from_python(lambda x: x[:, :2], 4)(X)


def test_few_points_are_bought_twice_across_interruptions_calls_and_learners(tmp_path):
    path, service = tmp_path / "a b?#.sqlite", Service(fails_after=6)
    with pytest.raises(KeyboardInterrupt):
        jf.from_python(service, 4, batch_size=3, cache=path)(np.repeat(X, 2, 0))
    service.fails_after, f = np.inf, jf.from_python(service, 4, batch_size=3, cache=path)
    assert len(f.cache) == 6
    assert jf.spectrum(f).to_dict() == {(0, 2): 1}
    assert jf.fit_tree(jax.random.key(0), f, t=4, eps=0.1).queries == 16
    assert (len(service.asked), len(set(service.asked)), f.cache.new, len(f.cache)) == (16 + 32, 16, 10, 16)


def test_answers_outlive_a_kill(tmp_path):
    script = """
import os, signal, sys, numpy as np, jaxfourier as jf
def f(bits):
    if bits[:, 3].any():
        os.kill(os.getpid(), signal.SIGKILL)
    return bits[:, 0] ^ bits[:, 2]
jf.from_python(f, 4, bits=True, batch_size=4, cache=sys.argv[1])(np.arange(16)[:, None] >> np.arange(4) & 1 == 1)
"""
    path, service = tmp_path / "c", Service()
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == -signal.SIGKILL
    np.testing.assert_array_equal(jf.from_python(service, 4, cache=path)(X), X[:, 0] * X[:, 2])
    assert len(service.asked) == 8 + 32


def test_nan_is_not_kept_and_real_values_are(tmp_path):
    jf.from_python(lambda x: np.where(x[:, 0] > 0, 0.1, np.nan), 4, cache=tmp_path / "c")(X)
    again = jf.from_python(lambda x: np.where(x[:, 0] > 0, 0.1, 7), 4, cache=tmp_path / "c")
    np.testing.assert_array_equal(again(X), np.where(X[:, 0] > 0, np.float32(0.1), 7))


def test_the_first_format_keeps_opening_and_others_are_refused(tmp_path):
    def change(script):
        with closing(sqlite3.connect(path)) as database:
            database.executescript(script)

    def refuses(cause, n=9, **options):
        before = path.read_bytes()
        with pytest.raises(ValueError, match=cause):
            jf.from_python(Service(0), n, cache=path, **options)
        assert path.read_bytes() == before

    path = tmp_path / "c"
    change("""
        CREATE TABLE function (n INTEGER NOT NULL); INSERT INTO function VALUES (9);
        CREATE TABLE answers (point BLOB PRIMARY KEY, value REAL NOT NULL) WITHOUT ROWID;
        INSERT INTO answers VALUES (x'0201', 2.5); PRAGMA user_version = 1""")
    refuses("not a jaxfourier cache")
    change("PRAGMA application_id = 0x6a786672")
    f = jf.from_python(lambda b: 2.5 * (b[:, 1] & b[:, 8] & (b.sum(1) == 2)), 9, bits=True, cache=path)
    assert f([1, -1, 1, 1, 1, 1, 1, 1, -1]) == 2.5 and f.cache.new == 0
    refuses("made for n = 9", 10)
    refuses("random", random=True)
    change("PRAGMA user_version = 2")
    refuses("upgrade")
    path.write_text("a,b,y\n" * 50)
    refuses("not a database")


@pytest.mark.parametrize(("bad", "cached"), [(np.nan, False), (0, False), (np.inf, True)])
def test_nothing_is_asked_after_a_bad_value_and_its_point_is_named(tmp_path, bad, cached):
    asked = []

    def function(bits):
        asked.extend(bits)
        return np.where(np.arange(len(asked))[-len(bits) :] == 6, bad, 1.0)

    f = jf.from_python(function, 10, bits=True, batch_size=5, cache=tmp_path / "c" if cached else None)
    with pytest.raises(ValueError, match="the oracle returned") as refusal:
        jf.optimal_tree(jf.restrict(f, {9: 1}), t=2)
    assert len(asked) == 10 and "".join(map(str, asked[6].astype(int))) in str(refusal.value)
    assert not cached or len(f.cache) == 9


def test_a_function_may_itself_ask_an_oracle_of_real_values():
    score = jf.from_python(lambda x: 0.5 * x[:, 1], 4)
    assert jf.optimal_tree(jf.from_python(lambda x: np.sign(score(x)), 4), t=2).error == 0

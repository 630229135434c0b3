"""Saved results: JSON with a format version."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxfourier.core.checks import check_integer, check_n, check_names
from jaxfourier.core.counter import QueryCount
from jaxfourier.core.pytree import is_concrete
from jaxfourier.core.status import Status, status_name
from jaxfourier.fourier.bits import words_for
from jaxfourier.fourier.polynomial import Polynomial, check_set, largest_terms, slots_by_size
from jaxfourier.fourier.sets import from_tuples
from jaxfourier.io.atomic import write_atomically
from jaxfourier.io.values import Levels
from jaxfourier.learners.result import Fit, History
from jaxfourier.search.km import Coefficients

FORMAT, VERSION = "jaxfourier model", 1
_MOST_WORDS = 1 << 27  # in the arrays that a file may ask for
_DTYPES = {"float32": np.float32, "float64": np.float64}
Result = Fit | Coefficients | Polynomial
Fields = dict[str, Any]


@dataclass(frozen=True)
class Model:
    """A result, and which values of its table stood for +1 and -1."""

    result: Result
    levels: tuple[Levels, ...] | None = None
    label_levels: Levels | None = None


def save(path: str | os.PathLike[str], result: Result) -> None:
    """Write one result of `agnostic_learn` or `km`, or a `Polynomial`, with its names, as versioned JSON.

    The file is replaced whole or not at all.
    """
    save_model(Path(path), Model(result))


def load(path: str | os.PathLike[str]) -> Any:
    """What `save` or `--save` wrote, in this release or an earlier one. It predicts exactly as it did."""
    return load_model(Path(path)).result


def polynomial_of(result: Result) -> Polynomial:
    p = getattr(result, "polynomial", result)
    if not isinstance(p, Polynomial):
        raise ValueError(f"expected a Polynomial or a result that has one, not {type(result).__name__}")
    if not is_concrete(p) or p.coefficients.ndim > 1:
        raise ValueError("expected one finished run: of many, pick one with jax.tree.map(lambda a: a[0], result)")
    return p


def fields_of(result: Result, most_terms: int | None = None) -> Fields:
    """What `--json` prints: the result's own fields."""
    p = polynomial_of(result)
    fields: Fields = {"n": p.n, "names": p.names}
    if isinstance(result, Fit):
        fields |= {name: float(getattr(result, name)) for name in ("error", "loss", "threshold")}
        fields |= {"error_interval": [float(end) for end in result.error_interval], "steps": int(result.steps)}
    if not isinstance(result, Polynomial):
        fields |= {"queries": int(result.queries), "status": status_name(result.status)}
    return fields | {"terms": [{"variables": s, "coefficient": c} for s, c in largest_terms(p, most_terms)]}


def save_model(path: Path, model: Model) -> None:
    result, p = model.result, polynomial_of(model.result)
    kind = "fit" if isinstance(result, Fit) else "coefficients" if isinstance(result, Coefficients) else "polynomial"
    fields = {
        "format": FORMAT,
        "version": VERSION,
        "kind": kind,
        "levels": model.levels,
        "label_levels": model.label_levels,
    }
    # The same slots give the same order of summation, and so the same predictions to the last bit.
    fields |= fields_of(result) | {
        "dtype": "float64" if p.coefficients.dtype == np.float64 else "float32",
        "capacity": len(p.sets),
        "slots": slots_by_size(p).tolist(),
    }
    if isinstance(result, Fit):
        fields["history"] = {
            name: np.asarray(a)[: int(result.steps)].tolist() for name, a in vars(result.history).items()
        }
    write_atomically(path, json.dumps(fields, allow_nan=False) + "\n")


def load_model(path: Path) -> Model:
    try:
        fields = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not JSON ({error}): save the model again") from None
    if not isinstance(fields, dict) or fields.get("format") != FORMAT:
        raise ValueError(f"{path} is not a saved jaxfourier model: make one with save, or with --save")
    if isinstance(fields.get("version"), int) and fields["version"] > VERSION:
        raise ValueError(
            f"{path} has format version {fields['version']}, newer than this release's {VERSION}: upgrade jaxfourier"
        )
    try:
        check_integer("version", fields["version"], 1)
        result = _result(fields)
        levels = fields["levels"] and tuple(map(_pair, fields["levels"]))
        if levels is not None and len(levels) != fields["n"]:
            raise ValueError("its levels do not match its inputs")
        return Model(result, levels, fields["label_levels"] and _pair(fields["label_levels"]))
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged ({cause}): save the model again") from None


def _result(fields: Fields) -> Result:
    p = _polynomial(fields)
    if fields["kind"] == "polynomial":
        return p
    queries = QueryCount.of(check_integer("queries", fields["queries"], 0))
    status = jnp.int32(Status[fields["status"].upper()])
    if fields["kind"] == "coefficients":
        return Coefficients(p, queries, status)
    if fields["kind"] != "fit":
        raise KeyError(fields["kind"])
    names = "threshold", "error", "loss"
    threshold, error, loss, low, high = _numbers([*(fields[name] for name in names), *fields["error_interval"]])
    loss_by_step, terms, asked = (_numbers(fields["history"][name]) for name in ("loss", "terms", "queries"))
    steps = jnp.int32(check_integer("steps", fields["steps"], 0))
    history = History(loss_by_step, terms.astype(jnp.int32), asked)
    return Fit(p, threshold, error, (low, high), loss, queries, steps, status, history)


def _polynomial(fields: Fields) -> Polynomial:
    n, capacity = check_n(fields["n"]), check_integer("capacity", fields["capacity"], 1)
    tuples = [check_set(term["variables"], n) for term in fields["terms"]]
    slots = [check_integer("a slot", slot, 0) for slot in fields["slots"]]
    distinct = len(tuples) == len(set(tuples)) == len(slots) == len(set(slots))
    if not distinct or max(slots, default=0) >= capacity or capacity * words_for(n) > _MOST_WORDS:
        raise ValueError("its terms, slots and capacity do not match")
    values = _numbers([term["coefficient"] for term in fields["terms"]], _DTYPES[fields["dtype"]])
    sets, coefficients = np.zeros((capacity, words_for(n)), np.uint32), np.zeros(capacity, values.dtype)
    sets[slots], coefficients[slots] = from_tuples(n, tuples), values
    return Polynomial(jnp.asarray(sets), jnp.asarray(coefficients), n, check_names(fields["names"], n))


def _numbers(values: list[Any], dtype: type = np.float32) -> Any:
    if not all(type(value) in (int, float) and abs(value) <= np.finfo(np.float32).max for value in values):
        raise ValueError("a number is not finite")
    return jnp.asarray(np.array(values, dtype))


def _pair(texts: Any) -> Levels:
    first, second = texts
    return str(first), str(second)

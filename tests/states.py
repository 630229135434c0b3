"""Making the small states that a policy looks at."""

from dataclasses import replace

import numpy as np

YES, NO = np.True_, np.False_


def numbers(**values):
    return {name: np.asarray(value, {float: "f4", int: "i4"}.get(type(value))) for name, value in values.items()}


def changed(base, **values):
    return replace(base, **numbers(**{name: value for name, value in values.items() if hasattr(base, name)}))

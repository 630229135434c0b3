"""What `km` returns."""

import numpy as np
from jaxtyping import Array, Int32

from jaxfourier.core.counter import QueryCount
from jaxfourier.core.pytree import is_readable, pytree
from jaxfourier.core.status import status_name
from jaxfourier.fourier.polynomial import Polynomial


@pytree
class Coefficients:
    """What `km` found, the queries that it took, and a `Status`."""

    polynomial: Polynomial
    queries: QueryCount
    status: Int32[Array, "*runs"]

    def __repr__(self) -> str:
        if not is_readable(self.status) or np.ndim(self.status):
            return f"Coefficients({self.polynomial!r})"
        return f"Coefficients({self.polynomial!r}, queries={self.queries:,}, status={status_name(self.status)})"

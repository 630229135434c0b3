"""`python -m tests.cuda.on_stand_in LIBRARY ARGUMENTS`: the command line, with the CPU taken for a card."""

import atexit
import ctypes
import sys

import jax

from jaxfourier.cli.app import main
from jaxfourier.kernels import cuda, native
from jaxfourier.kernels.cuda import call, check
from jaxfourier.sweeps import workers


def plug_in(library):
    """Once loaded, the stand-in answers to the driver's name. All else is as on a GPU, but for the stream."""
    driver, register, worst_miss = ctypes.CDLL(library), native.register, check.worst_miss

    def register_on_cpu(target, device):
        if target == call.TARGET:
            jax.ffi.register_ffi_target(target, jax.ffi.pycapsule(driver.jaxfourier_launch))
        else:
            register(target, device)

    def against_the_native_kernels(*arguments):
        cuda.PLATFORM = "none"
        try:
            return worst_miss(*arguments)
        finally:
            cuda.PLATFORM = "cpu"

    native.register, check.worst_miss, cuda.PLATFORM = register_on_cpu, against_the_native_kernels, "cpu"
    workers.runs_side_by_side = lambda device: True
    return driver


if __name__ == "__main__":
    launches = ctypes.c_long.in_dll(plug_in(sys.argv.pop(1)), "launches")
    atexit.register(lambda: print(f"{launches.value} launches", file=sys.stderr))
    main()

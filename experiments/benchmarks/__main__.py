import argparse
import os
from pathlib import Path

import jax

from experiments.benchmarks import accelerator, kernels, learning, sweeps
from experiments.tables import show


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure jaxfourier against its marks and its peers.")
    parser.add_argument("sections", nargs="*", help="which to run; all by default")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder with epfl/ and iscas85/")
    options = parser.parse_args()
    sections = {
        "transform": kernels.transform(),
        "projection": kernels.projection(),
        "cart": learning.against_cart(options.seeds),
        "cold": learning.cold_command(options.data),
        "planted": learning.planted(options.seeds),
        "circuits": learning.circuits(options.seeds, options.data),
        "scaling": learning.scaling(options.seeds),
        "dense-sweep": sweeps.dense_against_numpy(),
        "sparse-sweep": sweeps.sparse_against_loop(),
    }
    if jax.default_backend() != "cpu":
        sections |= {"copy": accelerator.transform_against_copy(), "throughput": accelerator.throughput()}
    if unknown := set(options.sections) - set(sections):
        parser.error(f"no section {unknown.pop()!r}: choose from {', '.join(sections)}")
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, with {os.cpu_count()} CPU cores")
    for name in options.sections or sections:
        if name in ("cold", "circuits") and not options.data.is_dir():
            print(f"\n{name}: skipped, since {options.data} is missing (see --data)")
        else:
            show(name, sections[name])


if __name__ == "__main__":
    main()

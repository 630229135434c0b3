"""A sweep in a process of its own: `worker.py OUT SEEDS [PORT PROCESS]`. Prints its records as JSON."""

import json
import sys

import jax

import jaxfourier as jf

SETTINGS = {"t": [1, 3], "eps": 0.05, "mode": "dense"}
TARGETS = {
    "tree": lambda key: jf.with_flips(key, jf.from_jax(lambda x: x[:, 0] * x[:, 1], 5), 0.2),
    "python": jf.from_python(lambda x: x[:, 2], 5),
}

if __name__ == "__main__":
    out, seeds, *cluster = sys.argv[1:]
    jax.config.update("jax_num_cpu_devices", 2)
    if cluster:
        address = f"127.0.0.1:{cluster[0]}"
        jax.config.update("jax_cpu_collectives_implementation", "gloo")
        jax.distributed.initialize(
            address, 2, int(cluster[1]), coordinator_bind_address=address, cluster_detection_method="deactivate"
        )
    targets = TARGETS if cluster else {"tree": TARGETS["tree"]}
    for count in json.loads(seeds):
        records = jf.sweep(targets, seeds=range(count), out=out, **SETTINGS).to_records()
    print(json.dumps({"devices": jax.device_count(), "records": records}))

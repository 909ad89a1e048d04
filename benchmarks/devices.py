"""The same episodes on the CPU and on JAX's default device: their times and their difference.

python benchmarks/devices.py
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

ARRAY = {"position": [5, 2, 1.2], "array": {"rows": 4, "columns": 4}}
LINK = {"kind": "sounder", "carrier_hz": 60.48e9, "tx": {"position": [1, 1, 1.5]}, "rx": ARRAY}
ENDS = {"tx": {"position": [1, 1, 1.5]}, "rx": {"position": [5, 6, 1.2]}, "impairments": "none"}
CASES = {
    "ars-walk": {},
    "ars-walk, 60 s, four people": {
        "duration_s": 60,
        "people": [{"count": 4, "motion": {"action": "wander"}}],
    },
    "60 GHz, 16 antennas": {"radios": {"ars": LINK}},
    "beacons": {"radios": {"ars": {"kind": "beacon", "rate_hz": 100, **ENDS}}},
    "40 beam sweeps": {"radios": {"ars": {"kind": "beam_training", "rate_hz": 10, **ENDS}}},
}


def record(path):
    import jax

    import ambiray

    found = {"device": jax.devices()[0].device_kind}
    for name, changes in CASES.items():
        for _ in range(2):
            start = time.perf_counter()
            group = ambiray.simulate("ars-walk", set=changes)["ars"]
        found[f"{name} s"] = time.perf_counter() - start
        key = next(key for key in ("z", "h", "csi", "pdp") if key in group)
        found[name] = 10 ** (group[key].values[0] / 20) if key == "pdp" else group[key].values[0]
    np.savez(path, **found)


def main():
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        for platform in ({"JAX_PLATFORMS": "cpu"}, {}):
            subprocess.run(
                [sys.executable, __file__, f"{folder}/run.npz"],
                env=os.environ | platform,
                check=True,
            )
            runs.append(dict(np.load(f"{folder}/run.npz")))
    cpu, other = runs
    for name in CASES:
        error = np.mean(np.abs(cpu[name] - other[name]) ** 2) / np.var(cpu[name], axis=0).mean()
        print(
            f"{name}: cpu {cpu[f'{name} s']:.2f} s, {other['device']} {other[f'{name} s']:.2f} s, "
            f"difference {10 * np.log10(error + 1e-30):.0f} dB from the moving part"
        )


if __name__ == "__main__":
    record(sys.argv[1]) if sys.argv[1:] else main()

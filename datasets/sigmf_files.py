"""Raw ARS samples as SigMF recordings."""

from pathlib import Path

import xarray as xr

from ambiray.scenes import InputError

_PERIODS_AT_ONCE = 200


def write_sigmf(tree: xr.DataTree, folder: Path) -> None:
    """One recording for each radio and episode, named as in ars-0.sigmf-data."""
    from sigmf import SigMFFile

    radios = {name: group for name, group in tree.children.items() if "samples" in group.data_vars}
    if not radios:
        raise InputError(
            "the dataset holds no raw samples. Generate it with an ars radio that has "
            "fidelity: waveform and keep_samples: true."
        )
    folder.mkdir()
    for name, group in radios.items():
        for episode in range(group.sizes["episode"]):
            periods = int(group["timestamp"][episode].notnull().sum())
            data = folder / f"{name}-{episode}.sigmf-data"
            with data.open("wb") as file:
                for first in range(0, periods, _PERIODS_AT_ONCE):
                    rows = slice(first, min(first + _PERIODS_AT_ONCE, periods))
                    file.write(group["samples"][episode, rows].values.astype("<c8").tobytes())
            switching = {
                key: group.attrs[key] for key in ("antennas", "dwell_samples", "settling_samples")
            }
            ours = switching | {
                "window_samples": group.sizes["sample"],
                "start_s": float(group["samples_start"][episode]),
                "elements_m": group["rx_elements"][episode].values.tolist(),
            }
            description = {
                "core:datatype": "cf32_le",
                "core:sample_rate": group.attrs["sample_rate_hz"],
                "core:description": f"Simulated ARS mixer output, episode {episode}",
                "core:recorder": f"Ambiray {tree.attrs['ambiray_version']}",
                "core:extensions": [{"name": "ambiray", "version": "1.0.0", "optional": True}],
                **{f"ambiray:{key}": value for key, value in ours.items()},
            }
            recording = SigMFFile(data_file=data, global_info=description)
            recording.add_capture(0, {"core:frequency": float(group["carrier_hz"][episode])})
            recording.tofile(data.with_suffix(".sigmf-meta"))

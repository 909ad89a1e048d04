"""The waveform receiver's speed and memory, and sanitisation against scikit-learn.

python benchmarks/ars_device.py
"""

import resource
import time

import numpy as np
from sklearn.cluster import KMeans
from sklearn.neighbors import LocalOutlierFactor

import ambiray
from ambiray.simulator.processing import clustering, sanitisation
from ambiray.simulator.processing.sanitisation import Settings, Switching


def plane(points):
    return np.column_stack([points.real, points.imag])


def project_with_sklearn(points, settings):
    """One window of one antenna, after the gate."""
    if len(points) >= 4:
        factor = LocalOutlierFactor(min(len(points) // 2, settings.neighbours)).fit(plane(points))
        points = points[-factor.negative_outlier_factor_ <= settings.outlier_factor]
    start = clustering.spread_out(points[None], np.ones((1, len(points)), bool), settings.clusters)
    found = KMeans(settings.clusters, init=plane(start[0]), n_init=1, tol=0).fit(plane(points))
    centres = found.cluster_centers_ @ [1, 1j]
    kept = sanitisation.dominant(points[None], centres[None], found.labels_[None], settings.radius)
    return points[kept[0]].mean()


def gated(samples, window):
    """What reaches the clustering. It is scaled up, as scikit-learn adds 1e-10 to distances."""
    points, kept = sanitisation.prepared(samples, window, Switching(), Settings())[:2]
    return [
        1e6 * row[mask]
        for rows, masks in zip(points, kept, strict=True)
        for row, mask in zip(rows, masks, strict=True)
    ]


def record(duration_s, **keys):
    changes = {f"radios.ars.{key}": value for key, value in keys.items()}
    changes |= {"duration_s": duration_s, "radios.ars.fidelity": "waveform"}
    return ambiray.simulate("ars-walk", set=changes)["ars"]


def main():
    record(0.25)
    for duration_s in (1, 10):
        start = time.perf_counter()
        record(duration_s)
        rate = (time.perf_counter() - start) / duration_s
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"waveform, {duration_s} s: {rate:.1f} s per simulated second, peak {peak:.2f} GB")

    samples = record(1, keep_samples=True, interference={})["samples"].values[0]
    start = time.perf_counter()
    ours = sanitisation.sanitise(samples.ravel(), samples.shape[1]).z.ravel()
    our_s, windows = time.perf_counter() - start, gated(samples.ravel(), samples.shape[1])
    start = time.perf_counter()
    theirs = np.array([project_with_sklearn(points, Settings()) for points in windows]) / 1e6
    their_s = time.perf_counter() - start
    print(
        f"sanitising 1 s: all of ours {1e3 * our_s:.0f} ms, scikit-learn's clustering alone "
        f"{1e3 * their_s:.0f} ms, {their_s / our_s:.0f} ×; "
        f"largest difference {np.abs(ours / theirs - 1).max():.1e}"
    )


if __name__ == "__main__":
    main()

"""Playing motion capture on our body, smoothly enough to show no false Doppler."""

from pathlib import Path

import numpy as np
from jaxtyping import Float, Shaped
from scipy import ndimage
from scipy.interpolate import CubicSpline

from ambiray.scenes.bvh import Capture, read_bvh
from ambiray.scenes.errors import InputError
from ambiray.scenes.files import until_changed
from ambiray.scenes.geometry import about, frame, ramp
from ambiray.scenes.human import Figure
from ambiray.scenes.retarget import retarget
from ambiray.scenes.schema import Clip
from ambiray.scenes.skeleton import BONE, Pose

_SMOOTH_S = 0.018  # a Gaussian that halves the power at 7 Hz
_GLITCH_S = 0.04
_HOLD_S = 0.3  # the last pose is eased into over this long, and held
_LEAD_S = 0.5


def _without_rest_frame(capture: Capture) -> Capture:
    """Drop a first frame that holds an added T-pose, which is far from the second."""
    change = np.abs(np.diff(capture.rotations[:8], axis=0)).mean((1, 2, 3))
    if len(change) > 1 and change[0] > 0.03 + 5 * change[1:].max():
        return capture._replace(positions=capture.positions[1:], rotations=capture.rotations[1:])
    return capture


def _smooth_curve(values: Float[np.ndarray, "frame n"], frame_s: float) -> CubicSpline:
    """Free of glitches and jitter, and running on at the same speed past both ends."""
    values = ndimage.median_filter(
        values, 2 * int(_GLITCH_S / frame_s / 2) + 1, axes=0, mode="nearest"
    )
    lead = int(_LEAD_S / frame_s) + 2
    padded = np.pad(values, [(lead, lead), (0, 0)], "reflect", reflect_type="odd")
    smooth = ndimage.gaussian_filter1d(padded, _SMOOTH_S / frame_s, axis=0, mode="nearest")
    return CubicSpline((np.arange(len(smooth)) - lead) * frame_s, smooth)


@until_changed
def _read_clip(
    path: Path, joints: tuple[tuple[str, str], ...], up: str | None
) -> tuple[CubicSpline, float]:
    """The hips, and the y and z axes of each bone, over time; and the clip's length [s]."""
    capture = _without_rest_frame(read_bvh(path))
    try:
        hips, rotations = retarget(capture, dict(joints), up)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    values = np.column_stack([hips, rotations[..., 1:].reshape(len(hips), -1)])
    return _smooth_curve(values, capture.frame_s), (len(hips) - 1) * capture.frame_s


class Playback:
    """A clip on one figure. It starts at the origin, facing +x, until it is `moved`."""

    def __init__(self, figure: Figure, clip: Clip) -> None:
        self._figure, self._label, self._start_s = figure, clip.label or "clip", clip.start_s
        self._curve, self._end_s = _read_clip(clip.file, tuple(clip.joints.items()), clip.up)
        if clip.start_s > self._end_s:
            raise InputError(f"start_s is past the end of {clip.file.name}, at {self._end_s:.2f} s")
        self._turn, self._shift = np.eye(3), np.zeros(3)
        first = self.pose(np.zeros(1))
        left = first.rotations[0, 0, :, 1]
        self._turn = about(2, np.arctan2(left[0], left[1]))
        self._shift = -self._turn @ first.pelvis[0] * [1, 1, 0]
        # Most of the time, something touches the floor.
        whole = self.pose(np.linspace(0, self._end_s, 60) - self._start_s)
        lowest = figure.vertices(whole)[2, :, : figure.shape.faces.max() + 1].min(1)
        self._shift[2] = -np.quantile(lowest + whole.pelvis[:, 2], 0.25)

    def move(self, position: Float[np.ndarray, "2"], heading: float) -> None:
        """Turn the whole clip about the origin, and then shift it."""
        self._turn = about(2, heading) @ self._turn
        self._shift = about(2, heading) @ self._shift + np.append(position, 0)

    def route(self, times: Float[np.ndarray, " time"]) -> Float[np.ndarray, "time 2"]:
        return self.pose(times).pelvis[:, :2]

    def activity(self, times: Float[np.ndarray, " time"]) -> Shaped[np.ndarray, " time"]:
        return np.where(times + self._start_s <= self._end_s, self._label, "hold")

    def pose(self, times: Float[np.ndarray, " time"]) -> Pose:
        clock = self._end_s - ramp(self._end_s - self._start_s - times, _HOLD_S)
        values = self._curve(np.maximum(clock, -_LEAD_S))
        axes = values[:, 3:].reshape(len(times), -1, 3, 2)
        rotations = self._turn @ frame(axes[..., 1], axes[..., 0])
        neutral = self._figure.neutral
        above_hips = (neutral[0] - neutral[BONE["left_thigh"]]) * [1, 0, 1]
        hips = self._figure.leg_length * values[:, :3] @ self._turn.T
        return Pose(hips + rotations[:, 0] @ above_hips + self._shift, rotations)

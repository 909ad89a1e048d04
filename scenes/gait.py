"""Walking and standing, from footprints and inverse kinematics.

The pelvis follows a smooth track. Steps fall at a steady cadence, each on the spot that
the pelvis passes in the middle of its stance, so a foot on the ground cannot slide.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Shaped
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from ambiray.scenes.errors import InputError
from ambiray.scenes.geometry import about, ease, frame, ramp, unit
from ambiray.scenes.human import Figure
from ambiray.scenes.skeleton import BONE, BONES, SIDES, Pose

Times = Float[np.ndarray, " time"]
MAX_PATH_M = 25_000
_GRAVITY = 9.81
_STANCE = 0.6  # share of a stride that a foot spends on the ground
_STOP_S = 0.8
_CORNER_M = 0.15  # corners are rounded over about this distance
_TURN_M = 0.25
_SAMPLE_M = 0.05
# Pitch of the foot, toes down, over a stride that starts as the heel strikes.
_ROLL = CubicSpline(
    [0, 0.06, 0.13, 0.22, 0.32, 0.42, 0.52, 0.62, 0.72, 0.82, 0.92, 1],
    np.radians([-17, -9, -1.5, 0, 0.5, 6, 24, 55, 52, 22, -9, -17]),
    bc_type="periodic",
)


class Track:
    """Along a path at a steady speed from before time zero, slowing to a stop at its end."""

    def __init__(self, path: Sequence[Sequence[float]], speed: float) -> None:
        points = np.array(path, float)
        points = points[np.append(True, np.diff(points, axis=0).any(1))]
        steps = np.diff(points, axis=0)
        along = np.append(0, np.linalg.norm(steps, axis=1).cumsum())
        if not 0.01 <= along[-1] <= MAX_PATH_M:
            raise InputError(f"a path is from 1 cm to {MAX_PATH_M:,} m long, got {along[-1]:g} m")
        # Run on straight past both ends, so that smoothing leaves them where they are.
        lead = 8.0
        points = np.vstack(
            [points[0] - lead * unit(steps[0]), points, points[-1] + lead * unit(steps[-1])]
        )
        knots = np.concatenate([[-lead], along, [along[-1] + lead]])
        grid = np.arange(-lead, along[-1] + lead, _SAMPLE_M)
        line = np.stack([np.interp(grid, knots, axis) for axis in points.T], axis=1)
        angles = np.unwrap(np.arctan2(steps[:, 1], steps[:, 0]))
        heading = angles[(np.searchsorted(along, grid) - 1).clip(0, len(angles) - 1)]
        smooth = np.column_stack(
            [
                gaussian_filter1d(line, _CORNER_M / _SAMPLE_M, axis=0, mode="nearest", truncate=6),
                gaussian_filter1d(heading, _TURN_M / _SAMPLE_M, mode="nearest", truncate=6),
            ]
        )
        self._curve = CubicSpline(grid, smooth)
        self.speed, self.arrival_s = speed, along[-1] / speed

    def __call__(self, times: Times) -> Float[np.ndarray, "time 3"]:
        """x, y and heading."""
        remaining = ramp(self.arrival_s - times, min(_STOP_S, 2 * self.arrival_s))
        return self._curve(self.speed * (self.arrival_s - remaining))


@dataclass(frozen=True)
class Spot:
    """A track that goes nowhere."""

    x: float
    y: float
    heading: float
    speed = 0.0
    arrival_s = -np.inf

    def __call__(self, times: Times) -> Float[np.ndarray, "time 3"]:
        return np.tile([self.x, self.y, self.heading], (len(times), 1))


def _glide(share: np.ndarray) -> np.ndarray:
    """From 0 to 1, at an even speed between a soft start and a soft stop."""
    return (ramp(share - 0.22, 0.56) - ramp(share - 0.78, 0.56)) / 0.56


def _turned(heading: np.ndarray, forward: np.ndarray | float, left: float) -> np.ndarray:
    cos, sin = np.cos(heading), np.sin(heading)
    return np.stack([forward * cos - left * sin, forward * sin + left * cos], axis=-1)


@dataclass(frozen=True, eq=False)
class Gait:
    figure: Figure
    track: Track | Spot
    phase: float = 0.0  # of the left leg's stride at time zero
    label: str | None = None

    @property
    def stride(self) -> float:
        """Two steps [m]. Their length in legs grows as a power of the Froude number."""
        leg = self.figure.leg_length
        return 2.4 * leg * (max(self.track.speed, 0.1) / np.sqrt(_GRAVITY * leg)) ** 0.5

    @property
    def period_s(self) -> float:
        return self.stride / max(self.track.speed, 0.1)

    def route(self, times: Times) -> Float[np.ndarray, "time 2"]:
        return self.track(times)[:, :2]

    def activity(self, times: Times) -> Shaped[np.ndarray, " time"]:
        if isinstance(self.track, Spot):
            return np.full(len(times), self.label or "stand")
        return np.where(times < self.track.arrival_s, self.label or "walk", "stand")

    def _foot(self, times: Times, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ankle's position, and the foot's heading and pitch."""
        figure, sign = self.figure, 1 - 2 * side
        ankle, toe = figure.neutral[BONE["left_foot"]], figure.neutral[BONE["left_toe"]]
        strides = times / self.period_s + self.phase + side / 2
        whole, phase = np.divmod(strides, 1)
        middles = (whole + 0.29 - self.phase - side / 2) * self.period_s
        prints = self.track((middles + self.period_s * np.arange(-1, 3)[:, None]).ravel())
        prints = prints.reshape(4, -1, 3)
        # How long the strides before, during and after this one are, against a usual one.
        lengths = np.linalg.norm(np.diff(prints[..., :2], axis=0), axis=-1)
        turns = 0.3 * np.abs(np.diff(prints[..., 2], axis=0))
        before, during, _ = np.tanh(1.2 * (lengths + turns) / (1.6 * figure.leg_length)) / 0.83
        effort = before + (during - before) * ease((phase - 0.15) / 0.2)
        swing = (phase - _STANCE) / (1 - _STANCE)
        spot = prints[1] + (prints[2] - prints[1]) * _glide(swing)[:, None]
        pitch = effort * _ROLL(phase)
        # The foot rocks on its ball when pitched down, and on its heel when pitched up.
        down = ramp(pitch, 0.2) - ramp(0.0, 0.2)
        forward, up = np.zeros_like(pitch), np.full_like(pitch, ankle[2])
        for angle, reach in ((down, toe[0] - ankle[0]), (pitch - down, -0.025 * figure.height)):
            forward += reach * (1 - np.cos(angle)) + ankle[2] * np.sin(angle)
            up += reach * np.sin(angle) + ankle[2] * (np.cos(angle) - 1)
        up += 0.012 * figure.height * effort * np.sin(np.pi * swing.clip(0, 1)) ** 4
        width = sign * 0.05 * figure.height
        ground = spot[:, :2] + _turned(spot[:, 2], forward + ankle[0], width)
        return np.column_stack([ground, up]), spot[:, 2] + sign * 0.1, pitch

    def pose(self, times: Times) -> Pose:
        figure, neutral = self.figure, self.figure.neutral
        half = self.period_s / 4
        earlier, now, later = self.track(
            np.concatenate([times - half, times, times + half])
        ).reshape(3, -1, 3)
        pace = np.linalg.norm((later - earlier)[:, :2], axis=1) / (0.8 * figure.leg_length)
        vigour = np.tanh(1.2 * pace) / 0.83
        angle = 2 * np.pi * (times / self.period_s + self.phase)
        lead = vigour * np.cos(angle + 0.3)  # positive while the left leg is in front
        heading = now[:, 2]

        rotations = np.empty((len(times), len(BONES), 3, 3))
        lean = about(1, 0.04 * vigour)
        for bone, twist in enumerate((-0.09, -0.04, 0.03, 0.06, 0.03, 0.0)):
            rotations[:, bone] = about(2, heading + twist * lead) @ lean
        feet = [self._foot(times, side) for side in range(2)]
        sway = 0.012 * figure.height * vigour * np.sin(angle - 0.3)
        surge = 0.006 * figure.height * vigour * np.sin(2 * angle)
        ground = now[:, :2] + _turned(heading, surge, 0) + sway[:, None] * _turned(heading, 0.0, 1)
        # The pelvis vaults over each stance leg, and is lowest with both feet down.
        dip = 0.04 * figure.leg_length * pace**2 * (1.05 + np.cos(2 * angle - 0.45)) / 2
        pelvis = np.column_stack([ground, neutral[0, 2] - 0.006 * figure.leg_length - dip])

        for index, (side, (ankle, yaw, pitch)) in enumerate(zip(SIDES, feet, strict=True)):
            sign, leg, arm = 1 - 2 * index, BONE[f"{side}_thigh"], BONE[f"{side}_collar"]
            hip = pelvis + rotations[:, 0] @ (neutral[leg] - neutral[0])
            lengths = neutral[leg : leg + 2, 2] - neutral[leg + 1 : leg + 3, 2]
            left = about(2, (heading + yaw) / 2)[..., 1]
            rotations[:, leg : leg + 2] = _reach(hip - ankle, left, *lengths)
            rotations[:, leg + 2] = about(2, yaw) @ about(1, pitch)
            rotations[:, leg + 3] = about(2, yaw) @ about(1, pitch - 0.6 * ramp(pitch - 0.1, 0.2))

            chest = rotations[:, arm] = rotations[:, BONE["chest"]]
            clearance = 0.13 + 0.012 * max(figure.mass_kg / figure.height**2 - 22, 0)
            upper = chest @ about(0, sign * clearance) @ about(1, 0.06 + 0.3 * sign * lead)
            bend = 0.25 + 0.2 * vigour - 0.2 * sign * vigour * np.cos(angle)
            rotations[:, arm + 1] = upper
            rotations[:, arm + 2] = rotations[:, arm + 3] = upper @ about(1, -bend)
        return Pose(pelvis, rotations)


def _reach(
    span: Float[np.ndarray, "time 3"], left: Float[np.ndarray, "time 3"], upper: float, lower: float
) -> Float[np.ndarray, "time 2 3 3"]:
    """Rotations of thigh and shin that put the hip at `span` from the ankle.

    The knee straightens ever more slowly near full reach, where it would otherwise snap.
    """
    length = upper + lower
    slack = ramp(0.998 * length - np.linalg.norm(span, axis=1), 0.016 * length)
    distance = np.maximum(0.998 * length - slack, 0.2 * length)
    hip = np.arccos((upper**2 + distance**2 - lower**2) / (2 * upper * distance))
    ankle = np.arcsin(upper / lower * np.sin(hip))
    return frame(span, left)[:, None] @ about(1, np.stack([-hip, ankle], axis=1))

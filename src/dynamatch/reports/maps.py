"""A policy, its values and its cells, on a plane through the space of readings."""

from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.image import AxesImage

from dynamatch.deploy.teacher import Teacher
from dynamatch.learning.actions import Levels
from dynamatch.learning.policy import Policy

_PIXELS, _VALUE_PIXELS = 440, 110
_FEW_LEVELS = ("#7fb2e0", "#f3efe2", "#f2a36b", "#8fcf9f", "#c3a6dc", "#e88f9a", "#d6cf6e", "#9aa5b1")


class Plane(NamedTuple):
    """Two sensors vary, and the rest stay as they are at `anchor`. With one sensor, both are that one."""

    sensors: tuple[int, int]
    ranges: np.ndarray  # (2, 2): the least and greatest reading of each.
    anchor: np.ndarray

    def points(self, policy: Policy, pixels: int) -> np.ndarray:
        """(pixels * pixels, sensors), row by row from the bottom."""
        shares = (np.arange(pixels) + 0.5) / pixels
        across, up = np.meshgrid(*(low + shares * (high - low) for low, high in self.ranges))
        points = np.tile(self.anchor, (pixels * pixels, 1))
        points[:, self.sensors[1]], points[:, self.sensors[0]] = up.ravel(), across.ravel()
        return np.rint(points, out=points, where=policy.sensors.whole)


def importance(policy: Policy, points: np.ndarray) -> np.ndarray:
    """(sensors,): what the policy would lose if each reading came from another point.

    This is permutation importance. The loss is by its scores or, with none, how far its action moves.
    """
    ranges, teacher = policy.actions.high - policy.actions.low, Teacher(policy)
    steps = teacher.steps(points)
    gaps = teacher.gaps(steps) if teacher.levels else np.zeros(0)
    order, found = np.random.default_rng(0).permutation(len(points)), []
    for sensor in range(points.shape[1]):
        misled = points.copy()
        misled[:, sensor] = points[order, sensor]
        taken = policy.actions_at(misled)
        if teacher.levels:
            found.append(np.take_along_axis(gaps, teacher.levels.choices(taken), axis=1).mean())
        else:
            found.append((np.abs(taken - steps.actions) / np.where(ranges > 0, ranges, np.inf)).mean())
    return np.array(found)


def plane_through(policy: Policy, points: np.ndarray, sensors: tuple[int, int]) -> Plane:
    """The plane that spans these points, through the one that is most typical of them."""
    low, high = np.quantile(points, [0.001, 0.999], axis=0)
    whole = policy.sensors.whole
    margin = np.where(whole, 0.5, np.where(high > low, 0.02 * (high - low), np.maximum(1.0, np.abs(low))))
    low, high = np.where(whole, np.round([low, high]), [low, high])
    distances = np.abs(points - np.median(points, axis=0)) / (high - low + margin)
    distances[:, sensors] = 0
    ranges = np.stack([low - margin, high + margin], axis=1)
    return Plane(sensors, ranges[list(sensors)], points[distances.sum(axis=1).argmin()])


def draw_actions(axes: Axes, policy: Policy, plane: Plane, head: int = 0) -> AxesImage:
    """Colour the plane by one dimension of the action: by its value or, if it has levels, by their number."""
    actions, taken = policy.actions, policy.actions_at(plane.points(policy, _PIXELS))
    if not isinstance(actions, Levels):
        limits = {"vmin": actions.low[head], "vmax": actions.high[head]}
        return _show(axes, plane, taken[:, head].reshape(_PIXELS, _PIXELS), cmap="coolwarm", **limits)
    first, end = actions.heads[head : head + 2]
    count = end - first
    colours = _FEW_LEVELS[:3:2] if count == 2 else _FEW_LEVELS[:count]
    palette = ListedColormap(colours) if count <= len(_FEW_LEVELS) else colormaps["coolwarm"].resampled(count)
    chosen = actions.choices(taken)[:, head] - first
    return _show(axes, plane, chosen.reshape(_PIXELS, _PIXELS), cmap=palette, vmin=-0.5, vmax=count - 0.5)


def draw_values(axes: Axes, policy: Policy, plane: Plane) -> AxesImage:
    """Colour the plane by the return that the policy expects."""
    values = [policy.value_at(point) for point in plane.points(policy, _VALUE_PIXELS)]
    low, high = np.quantile(values, [0.01, 0.99])
    return _show(axes, plane, np.reshape(values, (_VALUE_PIXELS, -1)), cmap="viridis", vmin=low, vmax=high)


def draw_cells(axes: Axes, policy: Policy, plane: Plane) -> None:
    """Outline the cells of an agent's table, or of its first tree, if it has any."""
    if not hasattr(policy, "cells_at"):
        return
    cells = policy.cells_at(plane.points(policy, _PIXELS)).reshape(_PIXELS, _PIXELS)
    ink = np.zeros((_PIXELS, _PIXELS, 4))
    ink[1:, 1:, 3] = 0.55 * ((cells[1:, 1:] != cells[1:, :-1]) | (cells[1:, 1:] != cells[:-1, 1:]))
    _show(axes, plane, ink, interpolation="auto")


def _show(axes: Axes, plane: Plane, image: np.ndarray, **style: object) -> AxesImage:
    style = {"origin": "lower", "aspect": "auto", "interpolation": "nearest", **style}
    return axes.imshow(image, extent=tuple(plane.ranges.ravel()), **style)  # type: ignore[arg-type]

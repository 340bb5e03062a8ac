"""A policy, its values and its cells, on a plane through the space of readings."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.image import AxesImage

from dynamatch.deploy.teacher import Teacher
from dynamatch.learning.actions import Levels
from dynamatch.learning.policy import Policy

_BLOCKS, _BLOCK = 100, 4  # A map is this many blocks wide, each of this many pixels.
_MIDDLES = (np.arange(_BLOCKS) + 0.5) / _BLOCKS
_FEW_LEVELS = ("#7fb2e0", "#f3efe2", "#f2a36b", "#8fcf9f", "#c3a6dc", "#e88f9a", "#d6cf6e", "#9aa5b1")


class Plane(NamedTuple):
    """Two sensors vary, and the rest stay as they are at `anchor`. With one sensor, both are that one."""

    sensors: tuple[int, int]
    ranges: np.ndarray  # (2, 2): the least and greatest reading of each.
    anchor: np.ndarray

    def points(self, policy: Policy, across: np.ndarray, up: np.ndarray) -> np.ndarray:
        """(n, sensors) at (n,) shares of the two ranges."""
        points = np.tile(self.anchor, (len(across), 1))
        for axis, shares in (1, up), (0, across):
            points[:, self.sensors[axis]] = self.ranges[axis, 0] + shares * np.ptp(self.ranges[axis])
        return np.rint(points, out=points, where=policy.sensors.whole)

    def sample(self, policy: Policy, function: Callable[[np.ndarray], Any], shares: np.ndarray) -> np.ndarray:
        """A square image, from the bottom row up, of a function of points."""
        across, up = np.meshgrid(shares, shares)
        return np.reshape(function(self.points(policy, across.ravel(), up.ravel())), across.shape)

    def regions(self, policy: Policy, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A finer image of a piecewise constant function. A block whose corners agree is filled untried."""
        corners = self.sample(policy, function, np.linspace(0, 1, _BLOCKS + 1))
        first = corners[:-1, :-1]
        mixed = (first != corners[1:, :-1]) | (first != corners[:-1, 1:]) | (first != corners[1:, 1:])
        image, is_mixed = (each.repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1) for each in (first, mixed))
        up, across = (np.array(is_mixed.nonzero()) + 0.5) / len(image)
        image[is_mixed] = function(self.points(policy, across, up))
        return image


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
    actions = policy.actions
    if not isinstance(actions, Levels):
        taken = plane.sample(policy, lambda points: policy.actions_at(points)[:, head], _MIDDLES)
        style = {"vmin": actions.low[head], "vmax": actions.high[head], "interpolation": "bilinear"}
        return _show(axes, plane, taken, cmap="coolwarm", **style)
    first, end = actions.heads[head : head + 2]
    count = end - first
    colours = _FEW_LEVELS[:3:2] if count == 2 else _FEW_LEVELS[:count]
    palette = ListedColormap(colours) if count <= len(_FEW_LEVELS) else colormaps["coolwarm"].resampled(count)
    chosen = plane.regions(policy, lambda points: actions.choices(policy.actions_at(points))[:, head] - first)
    return _show(axes, plane, chosen, cmap=palette, vmin=-0.5, vmax=count - 0.5)


def draw_values(axes: Axes, policy: Policy, plane: Plane) -> AxesImage:
    """Colour the plane by the return that the policy expects."""
    values = plane.sample(policy, lambda points: list(map(policy.value_at, points)), _MIDDLES)
    low, high = np.quantile(values, [0.01, 0.99])
    return _show(axes, plane, values, cmap="viridis", vmin=low, vmax=high)


def draw_cells(panels: Sequence[Axes], policy: Policy, plane: Plane) -> None:
    """Outline the cells of an agent's table, or of its first tree, if it has any."""
    if not hasattr(policy, "cells_at"):
        return
    cells = plane.regions(policy, policy.cells_at)
    up, across = np.nonzero((cells[1:, 1:] != cells[1:, :-1]) | (cells[1:, 1:] != cells[:-1, 1:]))
    edges = plane.ranges[:, :1] + np.ptp(plane.ranges, axis=1)[:, None] * (np.array([across, up]) + 1) / len(
        cells
    )
    for axes in panels:
        axes.plot(*edges, "s", color="#484848", markersize=0.7, markeredgewidth=0, scalex=False, scaley=False)


def _show(axes: Axes, plane: Plane, image: np.ndarray, **style: object) -> AxesImage:
    style = {"origin": "lower", "aspect": "auto", "interpolation": "nearest", **style}
    return axes.imshow(image, extent=tuple(plane.ranges.ravel()), **style)  # type: ignore[arg-type]

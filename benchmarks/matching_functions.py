"""Noisy functions of 2 to 6 ranges, from the usual test sets of global optimisation."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

TRIALS = 200

# Each takes (..., knobs) points whose coordinates run from about -1 to 1.


def ellipsoid(x):
    return (np.logspace(0, 1.5, x.shape[-1]) * x**2).sum(-1)


def rosenbrock(x):
    x = 2 * x + 0.5
    return (100 * (x[..., 1:] - x[..., :-1] ** 2) ** 2 + (1 - x[..., :-1]) ** 2).sum(-1)


def ackley(x):
    return -20 * np.exp(-np.sqrt((x**2).mean(-1))) - np.exp(np.cos(10 * math.pi * x).mean(-1))


def styblinski_tang(x):
    return ((4 * x) ** 4 - 16 * (4 * x) ** 2 + 20 * x).sum(-1)


def valley(x):
    """Coupled knobs, as gains are, with a kink along the floor."""
    return np.abs(np.diff(x)).sum(-1) + 0.5 * x.mean(-1) ** 2


def wells(x):
    """Like Hartmann's functions: wells of several widths in a flat plain."""
    rng = np.random.default_rng(x.shape[-1])
    centres, widths = rng.uniform(-0.6, 0.6, (4, x.shape[-1])), rng.uniform(0.1, 4, (4, x.shape[-1]))
    return -np.exp(-(widths * (x[..., None, :] - centres) ** 2).sum(-1)) @ [1, 1.2, 3, 3.2]


def instability(x):
    """Higher gains help, until the cost soars."""
    return ((x - 0.4) ** 2).mean(-1) + np.exp(np.minimum(12 * (x.mean(-1) - 0.4), 4))


def levy(x):
    w = 1 + 2.5 * x
    inner = ((w[..., :-1] - 1) ** 2 * (1 + 10 * np.sin(math.pi * w[..., :-1] + 1) ** 2)).sum(-1)
    last = (w[..., -1] - 1) ** 2 * (1 + np.sin(2 * math.pi * w[..., -1]) ** 2)
    return np.sin(math.pi * w[..., 0]) ** 2 + inner + last


def zakharov(x):
    weighted = x @ np.arange(1, x.shape[-1] + 1)
    return (4 * x**2).sum(-1) + weighted**2 + weighted**4


def griewank(x):
    return (x**2).sum(-1) / 2 - np.cos(4 * x / np.sqrt(np.arange(1, x.shape[-1] + 1))).prod(-1)


def dixon_price(x):
    x = 2 * x
    steps = np.arange(2, x.shape[-1] + 1) * (2 * x[..., 1:] ** 2 - x[..., :-1]) ** 2
    return (x[..., 0] - 1) ** 2 + steps.sum(-1)


def different_powers(x):
    return np.sqrt((np.abs(x) ** np.linspace(2, 6, x.shape[-1])).sum(-1))


def rastrigin(x):
    return ((2 * x) ** 2 - 2 * np.cos(4 * math.pi * x)).sum(-1)


TUNED_ON = (ellipsoid, rosenbrock, ackley, styblinski_tang, valley, wells, instability)
HELD_OUT = (levy, zakharov, griewank, dixon_price, different_powers, rastrigin)


class Function(NamedTuple):
    """Every knob runs from 0 to 1. Regret is 0 at the best point, and 1 at the median of random ones."""

    name: str
    knobs: list[str]
    regret: Callable
    noises: np.ndarray  # One for each trial.


def make(shape, knobs, seed):
    """The shape is moved and mirrored at random, so that the middle of the ranges is nothing special."""
    rng = np.random.default_rng([seed, knobs])
    centre, signs = rng.uniform(0.2, 0.8, knobs), rng.choice([-2.0, 2.0], knobs)

    def cost(point):
        return shape(signs * (np.asarray(point) - centre))

    points = np.r_[rng.random((4000, knobs)), [centre]]
    costs = cost(points)
    least = min(minimize(cost, points[at], bounds=[(0, 1)] * knobs).fun for at in costs.argsort()[:3])
    gap, noises = np.median(costs) - least, rng.normal(0, math.exp(rng.uniform(-4.6, -2)), TRIALS)
    names = [f"x{knob}" for knob in range(knobs)]
    return Function(shape.__name__, names, lambda point: (cost(point) - least) / gap, noises)


def family(shapes, first_seed, repeats=1):
    cases = [(shape, knobs) for _ in range(repeats) for shape in shapes for knobs in (2, 3, 4, 6)]
    return [make(shape, knobs, seed) for seed, (shape, knobs) in enumerate(cases, first_seed)]

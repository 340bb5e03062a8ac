"""A second, imaginary camera that plans with other settings on the same forecasts.

Errors swing tenfold from one second to the next, so settings tried in turn are hard to compare. Two
cameras on the same frames show the difference at once, and a poor setting never loses the real target.
It is kept as a difference from the real camera, so that knocks and late frames affect both alike.
"""

import numpy as np

from dynamatch.jit import routine
from dynamatch.tracking.head import QUEUE, in_view

REHEARSAL = np.dtype(
    [
        ("apart", np.float64, (QUEUE, 2)),  # Its goal less the real one, by command.
        ("velocity", np.float64, (2,)),
        ("real_loss", np.float64),
        ("own_loss", np.float64),
    ]
)


@routine
def compare(rehearsal: np.void, head: np.void, target: tuple[float, float]) -> None:
    """Charge both cameras for the frame just located."""
    just_begun = head["starts"][head["acting"] % QUEUE] > head["time"] - 0.5 * head["period"]
    slot, apart = (head["acting"] - just_begun) % QUEUE, rehearsal["apart"]
    offset_x, offset_y = target[0] - head["position"][0], target[1] - head["position"][1]
    rehearsal["real_loss"] += _loss(head, offset_x, offset_y)
    rehearsal["own_loss"] += _loss(head, offset_x - apart[slot, 0], offset_y - apart[slot, 1])


@routine
def _loss(head: np.void, offset_x: float, offset_y: float) -> float:
    """The squared error in half-diagonals of the view. Losing the target costs as much as the corner."""
    if not in_view(head, offset_x, offset_y):
        return 1.0
    return 4.0 * (offset_x**2 + offset_y**2) / (head["view"][0] ** 2 + head["view"][1] ** 2)

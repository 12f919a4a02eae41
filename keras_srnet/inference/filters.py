"""Neighbourhood filters on float32 arrays `(height, width, channels)`."""

import numpy as np


def box_mean(values: np.ndarray, radius: int) -> np.ndarray:
    """The mean over each `2 * radius + 1` square, with the border repeated."""
    side = 2 * radius + 1
    for _ in range(2):
        padded = np.pad(values, ((radius + 1, radius), (0, 0), (0, 0)), mode="edge")
        # In float64, since small weights would drown in the rounding of a running sum.
        sums = np.cumsum(padded, axis=0, dtype=np.float64)
        values = ((sums[side:] - sums[:-side]) / side).astype(np.float32).swapaxes(0, 1)
    return values


def spread(colours: np.ndarray, weights: np.ndarray, radii: tuple[int, ...]) -> np.ndarray:
    """Each place's nearest colours among those that have weight.

    It is the weighted mean within the smallest of `radii` that finds any weight, and the
    whole picture's weighted mean where none does.
    """
    weighted = np.concatenate([colours * weights, weights], axis=2)
    total = weighted.mean(axis=(0, 1)) + 1e-6 * np.append(colours.mean(axis=(0, 1)), 1)
    result = (total[:3] / total[3]).astype(np.float32)
    for radius in sorted(radii, reverse=True):
        near = box_mean(weighted, radius)
        result = (near[..., :3] + 1e-3 * result) / (near[..., 3:] + 1e-3)
    return result


def sample(grid: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Bilinear samples `(n, channels)` at places given as shares of the grid's sides."""
    height, width, channels = grid.shape
    y = (rows * height - 0.5).clip(0, height - 1).astype(np.float32)
    x = (columns * width - 0.5).clip(0, width - 1).astype(np.float32)
    top, left = y.astype(np.intp), x.astype(np.intp)
    down, across = (y % 1)[:, None], (x % 1)[:, None]
    right = np.minimum(left + 1, width - 1)
    flat = grid.reshape(-1, channels)

    def line(row: np.ndarray) -> np.ndarray:
        start = flat.take(row * width + left, axis=0)
        return start + across * (flat.take(row * width + right, axis=0) - start)

    upper = line(top)
    return upper + down * (line(np.minimum(top + 1, height - 1)) - upper)

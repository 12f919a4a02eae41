"""Removing the specks and pinholes that a network's doubts and a photo's grain leave behind."""

import math

import numpy as np
from PIL import Image

from srnet_runtime.cutout import grids
from srnet_runtime.cutout.islands import Islands, find_islands

# An island under this share of the subject's area is a speck, unless the mask reaches `SURE` in
# it, or reaches `PLAUSIBLE` and the photo shows a distinct mark there.
SMALL_SHARE, SURE, PLAUSIBLE = 0.01, 0.99, 0.3
SMALL_HOLE_SHARE = 0.003  # Real holes are commoner than real islands, so fewer are filled.
HAZE = 96  # Alpha that is visible, but not solid.
_MARK_VARIATION = 0.06  # As a share of the mark's contrast.


def remove_specks(alpha: np.ndarray, mask: np.ndarray, image: Image.Image) -> None:
    """Removes specks and detached haze from `alpha`, and fills their likes in the subject.

    Args:
        alpha: Uint8 `(height, width)`, which is changed in place.
        mask: The network's probabilities for the same frame, at any size.
        image: The RGB photo, of `alpha`'s size.
    """
    area = np.count_nonzero(alpha > 127)
    np.invert(alpha, out=alpha)
    _clear(alpha, 1 - mask, image, SMALL_HOLE_SHARE * area)
    np.invert(alpha, out=alpha)
    _clear(alpha, mask, image, SMALL_SHARE * area)


def _clear(alpha: np.ndarray, mask: np.ndarray, image: Image.Image, least_area: float) -> None:
    solid = find_islands(alpha > 127)
    kept = solid.areas >= least_area
    if not kept.all():
        peaks = _peaks(solid, ~kept, mask, image.size)
        kept |= peaks >= SURE
        seen = solid.areas >= max(4, 2 * alpha.size / mask.size)  # Two of the network's pixels.
        for label in np.flatnonzero(~kept & seen & (peaks >= PLAUSIBLE)):
            kept[label] = _is_mark(image, alpha, *solid.pixels(np.arange(len(kept)) == label))
        # Not 0, which would punch a hole in any haze round the speck.
        alpha[solid.pixels(~kept)] = HAZE

    visible, runs = find_islands(alpha > 0), kept[solid.labels]
    hazy = np.ones(len(visible.areas), bool)
    hazy[visible.labels_at(solid.rows[runs], solid.starts[runs])] = False
    alpha[visible.pixels(hazy)] = 0


def _peaks(
    islands: Islands, chosen: np.ndarray, mask: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """The mask's highest value along the middle of each chosen island, and 0 for the others."""
    runs = chosen[islands.labels]
    rows, middles = islands.rows[runs], islands.starts[runs] + islands.lengths[runs] // 2
    values = grids.sample(mask, grids.centres(rows, size[1]), grids.centres(middles, size[0]))
    peaks = np.zeros(len(chosen), np.float32)
    np.maximum.at(peaks, islands.labels[runs], values)
    return peaks


def _is_mark(image: Image.Image, alpha: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> bool:
    """Whether the photo shows one plain colour on another there, as at the dot of an i."""
    margin = math.isqrt(len(rows)) + 4
    top, left = max(0, int(rows.min()) - margin), max(0, int(columns.min()) - margin)
    around = alpha[top : rows.max() + margin + 1, left : columns.max() + margin + 1] <= 127
    if not around.any():
        return False
    window = np.asarray(image.crop((left, top, left + around.shape[1], top + around.shape[0])))
    step = 1 + margin // 16  # Large islands need no more samples than small ones.
    own = window[rows[:: step**2] - top, columns[:: step**2] - left].astype(np.float32)
    nearby = window[::step, ::step].reshape(-1, 3).astype(np.float32)
    ground = np.median(window[around][:: step**2], axis=0)
    # The island may be wider than the mark, so its colour is taken from well above the median.
    ink = own[_distances(own, ground).argsort()[len(own) * 3 // 4]]
    strays = np.minimum(_distances(nearby, ink), _distances(nearby, ground))
    variation = max(_ranked(_distances(own, ink), 0.3), _ranked(strays, 0.75))
    return bool(variation + 1 < _MARK_VARIATION * _distances(ink, ground))


def _distances(colours: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return np.linalg.norm(colours - colour, axis=-1)


def _ranked(values: np.ndarray, share: float) -> float:
    """A quantile, without the overhead of `np.quantile`."""
    return np.sort(values)[int(share * len(values))]

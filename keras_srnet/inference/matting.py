"""From a coarse mask to a cut-out whose edges follow the full-size photo.

Near an edge, a pixel is a mix of the subject's colour nearby and the background's. Both are
smooth, so they are estimated on a small grid. Only the pixels near edges are then visited at
full size, a strip at a time, to find their alpha and take the background out of their colour.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from keras_srnet.data.photos import Photo
from keras_srnet.inference import filters

# Alpha below this becomes 0, so that the removed background cannot be brought back.
ALPHA_FLOOR = 0.06

_GRID = 384
_STRIP_PIXELS = 2**19
_BILINEAR = Image.Resampling.BILINEAR
PARAMS = dict(lo=0.02, radii=(4, 16), prior=0.01, gain=1.0, noise=1.0, band=1)


def to_grey(saliency: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Resizes probabilities in mode F to an 8-bit image, without a full-size float copy."""
    grey = Image.new("L", size)
    scale = saliency.height / size[1]
    levels = saliency.point(lambda value: value * 255 + 0.5)
    for top, bottom in _strips(size):
        box = (0, top * scale, saliency.width, min(bottom * scale, saliency.height))
        grey.paste(levels.resize((size[0], bottom - top), _BILINEAR, box).convert("L"), (0, top))
    return grey


def on_grid(photo: Photo, saliency: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """A photo's colours and its mask on a small grid, both in 0..1 with a channel axis."""
    size = min(_GRID, photo.size[0]), min(_GRID, photo.size[1])
    colours = photo.on_white().resize(size, Image.Resampling.BOX)
    mask = np.asarray(saliency.resize(size, _BILINEAR))[..., None]
    return np.asarray(colours, np.float32) / 255, mask


def cut_out(photo: Photo, saliency: Image.Image, refine: bool = True) -> Image.Image:
    """An RGBA cut-out with straight alpha, and no colour where it is transparent."""
    colours, mask = on_grid(photo, saliency)
    grid, zones = _edge_model(colours, mask)
    width, height = photo.size
    result = Image.new("RGBA", photo.size)
    zone_columns = ((np.arange(width) + 0.5) * zones.shape[1] / width).astype(np.intp)
    for top, bottom in _strips(photo.size):
        zone_rows = ((np.arange(top, bottom) + 0.5) * zones.shape[0] / height).astype(np.intp)
        zone = zones[zone_rows].take(zone_columns, axis=1)
        if not zone.any():
            continue
        pixels = np.array(photo.image.crop((0, top, width, bottom)).convert("RGBA"))
        rows, columns = np.nonzero(zone == _EDGE)
        local = filters.sample(grid, (rows + top + 0.5) / height, (columns + 0.5) / width)
        pixels[rows, columns] = _unmix(pixels[rows, columns], local, refine)
        pixels.view(np.uint32)[..., 0] *= (zone != _BACKGROUND) & (
            pixels[..., 3] >= 255 * ALPHA_FLOOR
        )
        result.paste(Image.fromarray(pixels), (0, top))
    return result


_BACKGROUND, _EDGE, _SUBJECT = range(3)


def _edge_model(colours: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    P = PARAMS
    near = filters.box_mean(mask, P["band"])
    zones = (near[..., 0] > P["lo"]).astype(np.uint8) + (near[..., 0] >= 1 - P["lo"])
    inside = np.clip((near - 0.9) * 10, 0, 1) ** 2 + 1e-4 * mask
    outside = np.clip((0.1 - near) * 10, 0, 1) ** 2 + 1e-4 * (1 - mask)
    subject = filters.spread(colours, inside, P["radii"])
    background = filters.spread(colours, outside, P["radii"])
    direction = subject - background
    error = inside * np.square(colours - subject) + outside * np.square(colours - background)
    both = np.concatenate([error.sum(2, keepdims=True), inside + outside], 2)
    both = filters.box_mean(both, P["radii"][0] + 2)
    noise = (both[..., :1] + 1e-3) / (both[..., 1:] + 1e-2)
    contrast = np.square(direction).sum(2, keepdims=True)
    trust = contrast / (contrast + P["prior"] + P["noise"] * noise)
    return np.concatenate([subject, background, mask, trust], axis=2), zones


def _unmix(pixels: np.ndarray, local: np.ndarray, refine: bool) -> np.ndarray:
    colour = pixels[:, :3] / np.float32(255)
    subject, background, alpha, trust = np.split(local, [3, 6, 7], axis=1)
    direction = subject - background
    if refine:
        along = np.einsum("nc,nc->n", colour - background, direction)
        length = np.einsum("nc,nc->n", direction, direction)
        seen = (along / (length + 1e-6)).clip(0, 1)[:, None]
        alpha = alpha + trust * (seen - alpha)
        alpha = (alpha - 0.5) * PARAMS["gain"] + 0.5
    alpha = alpha.clip(0, 1)
    clean = subject + alpha * (colour - background - alpha * direction)
    alpha = ((alpha - ALPHA_FLOOR) / (1 - 2 * ALPHA_FLOOR)).clip(0, 1)
    rgba = np.concatenate([clean.clip(0, 1) * 255, alpha * pixels[:, 3:]], axis=1)
    return (rgba + 0.5).astype(np.uint8)


def _strips(size: tuple[int, int]) -> Iterator[tuple[int, int]]:
    rows = max(1, _STRIP_PIXELS // size[0])
    return ((top, min(top + rows, size[1])) for top in range(0, size[1], rows))

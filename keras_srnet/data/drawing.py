"""Subjects that no photo set has, drawn at random: objects, lettering and outlined figures."""

import colorsys
import functools
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFont

Colour: TypeAlias = tuple[int, int, int]
Random: TypeAlias = np.random.Generator

_SIDE = 640  # Above the sizes that subjects are placed at, so that reducing smooths the edges.
_CENTRE = np.full(2, _SIDE / 2)
_CLEAR = (0, 0, 0, 0)
# matplotlib brings these, so the pictures are the same on every machine.
_FONTS = """DejaVuSans DejaVuSans-Bold DejaVuSans-BoldOblique DejaVuSansMono-Bold DejaVuSerif
    DejaVuSerif-Bold DejaVuSerif-BoldItalic STIXGeneralBol STIXGeneralBolIta cmss10 cmb10 cmtt10
    """.split()


def random_subject(random: Random, texture: Image.Image | None = None) -> Image.Image:
    """An RGBA picture of one subject. `texture` is a photo that objects may be painted with."""
    kind = random.random()
    if kind < 0.4:
        return _object(random, texture)
    return _logo(random) if kind < 0.7 else _figure(random)


def random_colour(random: Random, white: float = 0.1) -> Colour:
    """Any colour, with greys and pastels as common as in designs. `white` is white's chance."""
    if random.random() < white:
        level = 255 if random.random() < 0.6 else int(random.integers(235, 255))
        return level, level, level
    saturation = random.random() * (0.15 if random.random() < 0.3 else 1)
    levels = colorsys.hsv_to_rgb(random.random(), saturation, random.random() ** 0.6)
    red, green, blue = (round(255 * level) for level in levels)
    return red, green, blue


def _object(random: Random, texture: Image.Image | None) -> Image.Image:
    """A plain or painted shape, perhaps with print, holes and thin parts."""
    radii = random.uniform(0.25, 1, 2) ** 0.7 * _SIDE * 0.4
    has_thin_parts = random.random() < 0.25
    radii *= 0.6 if has_thin_parts else 1
    colour = random_colour(random)
    picture = _paint(colour, random, texture)
    draw = ImageDraw.Draw(picture)
    outline = _shape(random, _CENTRE, radii)
    if random.random() < 0.15:
        outline = _cuboid(draw, random, radii, colour)
    if random.random() < 0.35:
        _print_on(draw, random, radii)
    alpha = Image.new("L", picture.size)
    ImageDraw.Draw(alpha).polygon(_points(outline), 255)
    picture.putalpha(alpha)

    draw = ImageDraw.Draw(picture)
    if random.random() < 0.12:
        _stroke(draw, [*outline, *outline[:2]], random_colour(random), random.uniform(3, 14))
    if random.random() < 0.35:
        for hole in _holes(random, radii):
            draw.polygon(_points(hole), _CLEAR)
    if has_thin_parts:
        ink = colour if random.random() < 0.6 else random_colour(random)
        width = random.uniform(3, 14)
        for start in random.choice(outline, random.integers(1, 9)):
            _stroke(draw, _limb(random, start, random.uniform(50, 170)), ink, width)
    return picture


def _paint(colour: Colour, random: Random, texture: Image.Image | None) -> Image.Image:
    kind, size = random.random(), (_SIDE, _SIDE)
    if kind < 0.2 and texture is not None:
        return Image.blend(texture.resize(size), Image.new("RGB", size, colour), random.random())
    if kind < 0.45:
        shades = np.multiply(colour, random.uniform(0.6, 1.3, (*random.integers(1, 4, 2), 1)))
        return Image.fromarray(shades.clip(0, 255).astype(np.uint8)).resize(size)
    return Image.new("RGB", size, colour)


def _cuboid(
    draw: ImageDraw.ImageDraw, random: Random, radii: np.ndarray, colour: Colour
) -> np.ndarray:
    """Shades a box's top and side, and returns its outline."""
    depth = random.uniform(0.2, 0.45, 2) * radii * (1, -1)
    front = _CENTRE - depth / 2 + 0.8 * radii * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    back = front + depth
    for edge in (0, 1):
        red, green, blue = np.multiply(colour, random.uniform(0.6, 1.25)).clip(0, 255).astype(int)
        face = [front[edge], back[edge], back[edge + 1], front[edge + 1]]
        draw.polygon(_points(face), (red, green, blue))
    return np.array([front[0], *back[:3], *front[2:]])


def _print_on(draw: ImageDraw.ImageDraw, random: Random, radii: np.ndarray) -> None:
    """Labels, stripes and words, which belong to the object whatever their colour."""
    for _ in range(random.integers(1, 5)):
        centre = _CENTRE + random.uniform(-0.5, 0.5, 2) * radii
        kind = random.random()
        if kind < 0.4:
            label = _shape(random, centre, random.uniform(0.1, 0.5, 2) * radii)
            # A blank white label could as well be a hole, but not one with writing on it.
            written = random.random() < 0.5
            draw.polygon(_points(label), random_colour(random, white=0.6 * written))
            if written:
                font = _font(random, np.ptp(label, axis=0).min() * random.uniform(0.2, 0.4))
                draw.text(tuple(centre), _word(random), random_colour(random, 0), font, "mm")
        elif kind < 0.6:
            along = np.eye(2)[random.integers(2)] * _SIDE
            ink = random_colour(random, white=0)
            _stroke(draw, [centre - along, centre + along], ink, random.uniform(4, 50))
        else:
            font = _font(random, radii.min() * random.uniform(0.2, 0.5))
            draw.text(tuple(centre), _word(random), random_colour(random, white=0.4), font, "mm")


def _holes(random: Random, radii: np.ndarray) -> list[np.ndarray]:
    """One large opening, or up to 36 holes in rows or scattered."""
    if random.random() < 0.25:
        return [_shape(random, _CENTRE, radii * random.uniform(0.25, 0.8))]
    counts = random.integers(1, 7, 2)
    cell = random.uniform(1.2, 1.8) * radii / counts
    places = np.array(list(np.ndindex(*counts))) - (counts - 1) / 2
    if random.random() < 0.4:
        places += random.uniform(-0.2, 0.2, places.shape)
    form = _ellipse() if random.random() < 0.6 else _shape(random, np.zeros(2), np.ones(2))
    room = cell if random.random() < 0.3 else cell.min()
    shares = random.uniform(0.07, 0.4, len(places) if random.random() < 0.5 else 1)
    return [
        _CENTRE + place * cell + form * room * share
        for place, share in zip(places, np.resize(shares, len(places)), strict=True)
    ]


def _logo(random: Random) -> Image.Image:
    """One to three lines of lettering, often beside or below an emblem."""
    lines = [_word(random) for _ in range(random.choice([1, 1, 1, 2, 2, 3]))]
    if random.random() < 0.2:
        lines[0] += f" {_word(random)}"
    font, ink = _font(random, 1300 / max(7, *map(len, lines))), random_colour(random)
    weight = int(random.choice([0, 0, 1, 2, 4]))
    style: dict[str, Any] = {"font": font, "stroke_width": weight, "align": "center"}
    text = "\n".join(lines)
    box = np.array(ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((0, 0), text, **style))
    words, emblem, gap = box[2:] - box[:2], np.zeros(2), np.zeros(2)
    along = np.eye(2)[int(random.random() < 0.35)]
    if has_emblem := random.random() < 0.6:
        emblem = np.full(2, font.size * random.uniform(0.8, 2.6))
        gap = along * font.size * random.uniform(0.1, 0.5)
    size = np.where(along, emblem + gap + words, np.maximum(emblem, words)) + 16
    picture = Image.new("RGBA", (int(size[0]), int(size[1])), (*ink, 0))
    draw = ImageDraw.Draw(picture)
    corner = np.where(along, 8 + emblem + gap, (size - words) / 2)
    draw.text(tuple(corner - box[:2]), text, ink, **style)
    if has_emblem:
        centre = np.where(along, 8 + emblem / 2, size / 2)
        fill = ink if random.random() < 0.5 else random_colour(random)
        draw.polygon(_points(_shape(random, centre, emblem * 0.45)), fill)
        if random.random() < 0.4:
            inner = _shape(random, centre, emblem * random.uniform(0.1, 0.3))
            draw.polygon(_points(inner), _CLEAR if random.random() < 0.5 else random_colour(random))
    return picture


def _figure(random: Random) -> Image.Image:
    """A cartoon: parts that hang together, most often outlined and many of them white."""
    picture = Image.new("RGBA", (_SIDE, _SIDE))
    draw = ImageDraw.Draw(picture)
    outlined = random.random() < 0.8
    ink = (0, 0, 0) if random.random() < 0.6 else tuple(c // 2 for c in random_colour(random))
    width = random.uniform(2, 9)
    palette = [random_colour(random, 0.4 if outlined else 0) for _ in range(random.integers(1, 5))]
    parts = [(_CENTRE, random.uniform(50, 140, 2))]
    for _ in range(random.integers(1, 9)):
        centre, radii = parts[0 if random.random() < 0.7 else random.integers(len(parts))]
        own = np.exp(random.uniform(np.log(18), np.log(110), 2))
        side = random.permutation([random.choice([-1, 1]), random.uniform(-0.8, 0.8)])
        place = centre + side * (radii + own) * random.uniform(0.7, 1)
        parts.append((place.clip(own * 1.45 + 10, _SIDE - own * 1.45 - 10), own))
    for _ in range(random.integers(5) * (random.random() < 0.4)):
        start = _CENTRE + random.uniform(-0.5, 0.5, 2) * parts[0][1]
        _stroke(draw, _limb(random, start, random.uniform(120, 230)), ink, width * 1.5)
    for index in random.permutation(len(parts)):
        outline = _shape(random, *parts[index])
        draw.polygon(_points(outline), palette[random.integers(len(palette))])
        if outlined:
            _stroke(draw, [*outline, *outline[:2]], ink, width)
    for _ in range(random.integers(4)):  # Eyes and buttons.
        centre, radii = parts[random.integers(len(parts))]
        place, dot = centre + random.uniform(-0.3, 0.3, 2) * radii, _ellipse() * radii.min() / 6
        if random.random() < 0.5:
            white = place + dot * random.uniform(1.6, 3, 2)
            draw.polygon(_points(white), "white", ink if outlined else None, round(width))
        draw.polygon(_points(place + dot), ink)
    return picture


def _shape(random: Random, centre: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """The corners `(n, 2)` of a rectangle, rounded one, ellipse, polygon, star or blob."""
    kind, points = random.random(), _ellipse()
    if kind < 0.22:
        points = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], float)
    elif kind < 0.45:
        corner = radii.min() * random.uniform(0.08, 0.9) / radii
        points = np.sign(points) * (1 - corner) + points * corner
    elif kind < 0.62:
        points = _ellipse(random.integers(3, 9))
        points *= random.uniform(random.choice([0.6, 1]), 1, (len(points), 1))
    elif kind < 0.7:
        points = _ellipse(2 * random.integers(4, 13))
        points[::2] *= random.uniform(0.4, 0.85)
    elif kind < 0.83:
        waves = np.outer(np.arange(len(points)), np.arange(2, 7)) * 2 * np.pi / len(points)
        reach = 1 + np.sin(waves + random.uniform(0, 7, 5)) @ random.uniform(0, 0.16, 5)
        points *= reach[:, None] / reach.max()
    points = points * radii
    if random.random() < 0.3:
        turn = np.exp(1j * random.uniform(0, 2 * np.pi))
        points = points @ np.array([[turn.real, turn.imag], [-turn.imag, turn.real]]) * 0.85
    return centre + points


def _ellipse(corners: int | np.integer = 64) -> np.ndarray:
    angles = (np.arange(corners) + 0.5) * 2 * np.pi / corners
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _limb(random: Random, start: np.ndarray, length: float) -> np.ndarray:
    """A straight or bent line that sets out away from the centre."""
    heading = np.arctan2(*(start - _CENTRE)) + random.normal(0, 0.3)
    headings = heading + np.linspace(0, random.normal(0, 1.2) * random.integers(2), 12)
    steps = np.column_stack([np.sin(headings), np.cos(headings)]) * length / 12
    return np.vstack([start, start + steps.cumsum(axis=0)]).clip(10, _SIDE - 10)


def _stroke(
    draw: ImageDraw.ImageDraw, points: Sequence | np.ndarray, ink: tuple[int, ...], width: float
) -> None:
    draw.line(_points(points), ink, round(width), "curve" if len(points) < 30 else None)


def _points(points: Sequence | np.ndarray) -> list[float]:
    return np.ravel(points).tolist()


def _word(random: Random) -> str:
    letters = string.ascii_lowercase + "aeiou" * 3 + string.digits * (random.random() < 0.15)
    word = "".join(random.choice(list(letters), random.integers(1, 10)))
    return (word, word.upper(), word.title(), word.title())[random.integers(4)]


def _font(random: Random, size: float) -> ImageFont.FreeTypeFont:
    path = _font_folder() / f"{random.choice(_FONTS)}.ttf"
    return ImageFont.truetype(path, max(8, round(size)), layout_engine=ImageFont.Layout.BASIC)


@functools.cache
def _font_folder() -> Path:
    import matplotlib

    return Path(matplotlib.get_data_path(), "fonts", "ttf")

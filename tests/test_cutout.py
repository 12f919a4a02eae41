"""The steps from a mask to a cut-out, with drawn masks in place of a network's."""

import hypothesis
import numpy as np
import pytest
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from srnet_runtime.cutout import filters, matting
from srnet_runtime.cutout.islands import find_islands
from srnet_runtime.cutout.subject import find_subject
from srnet_runtime.images.photos import read_photo

RED, BLUE = (230, 60, 40), (30, 120, 220)
SIDE = 160  # Of the made-up networks' output.


def drawn(size, *shapes):
    """A grey image with shapes `(method, coordinates, level)`."""
    image = Image.new("L", size)
    for method, where, level in shapes:
        getattr(ImageDraw.Draw(image), method)(where, fill=level)
    return image


def painted(alpha, subject=RED, background=BLUE):
    photo = Image.new("RGB", alpha.size, background)
    photo.paste(subject, mask=alpha)
    return photo


def as_mask(alpha, blur=0.7):
    small = alpha.resize((SIDE, SIDE), Image.Resampling.BOX).filter(ImageFilter.GaussianBlur(blur))
    return np.asarray(small, np.float32) / 255


def finds_red(image):
    return as_mask(image.getchannel("R").point(lambda level: 255 * (200 < level < 250)))


def alpha_of(image):
    return np.asarray(image.getchannel("A")).astype(int)


@hypothesis.given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14)))
def test_islands_are_those_of_a_flood_fill(binary):
    left, expected = set(zip(*np.nonzero(binary), strict=True)), []
    while left:
        island = [left.pop()]
        for y, x in island:
            touching = left & {(y + dy, x + dx) for dy in (-1, 0, 1) for dx in (-1, 0, 1)}
            left -= touching
            island.extend(touching)
        expected.append(sorted(island))
    islands = find_islands(binary)
    choices = np.eye(len(islands.areas), dtype=bool)
    found = [sorted(zip(*islands.pixels(chosen), strict=True)) for chosen in choices]
    assert sorted(found) == sorted(expected)
    assert list(islands.areas) == [len(island) for island in found]
    for label, island in enumerate(found):
        assert (islands.labels_at(*np.transpose(island)) == label).all()


@pytest.mark.parametrize("radius", [1, 2, 7])
def test_box_mean_and_guided_fit_follow_their_definitions(radius):
    colours = np.random.default_rng(0).random((3, 10, 12), np.float32)
    padded = np.pad(colours[0], radius, "edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * radius + 1,) * 2)
    np.testing.assert_allclose(filters.box_mean(colours, radius)[0], windows.mean((2, 3)), 1e-5)
    colours[1] += colours[0] - colours[2] / 2
    mask = 0.5 * colours[0] - 0.3 * colours[1] + 0.1 * colours[2] + 0.2
    slope, offset, explained = filters.guided_fit(colours, mask, radius, 1e-7)
    assert np.abs(np.dstack([*slope, offset]) - (0.5, -0.3, 0.1, 0.2)).max() < 0.01
    assert np.median(explained) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("refine", [True, False])
def test_specks_go_while_a_dot_and_a_second_subject_stay(refine):
    size = 640, 640
    body, dot = ("rectangle", (40, 200, 300, 620), 255), ("ellipse", (160, 140, 184, 164), 200)
    ball, second = ("ellipse", (40, 40, 68, 68), 255), ("ellipse", (420, 420, 560, 560), 200)
    speck, haze = ("ellipse", (500, 60, 524, 84), 230), ("ellipse", (400, 150, 500, 250), 100)
    photo = painted(drawn(size, body, dot, second).point(lambda level: 255 * (level > 0)))
    clutter = Image.fromarray(np.random.default_rng(0).integers(0, 256, (100, 640, 3), np.uint8))
    photo.paste(clutter)  # The ball and the speck differ only in how sure the mask is.
    mask = as_mask(drawn(size, body, dot, ball, second, speck, haze))
    pixels = np.asarray(matting.cut_out(photo, mask, refine))
    assert not pixels[:300, 350:].any()
    assert min(pixels[152, 172, 3], pixels[54, 54, 3], pixels[490, 490, 3]) > 200


def test_pinholes_and_thin_patches_are_filled_while_a_real_hole_stays():
    body, hole = ("rectangle", (20, 20, 620, 620), 255), ("ellipse", (400, 400, 414, 414), 40)
    doubts = ("ellipse", (200, 200, 214, 214), 90), ("ellipse", (60, 60, 160, 160), 150)
    photo = painted(drawn((640, 640), body, (*hole[:2], 0)))
    alpha = alpha_of(matting.cut_out(photo, as_mask(drawn((640, 640), body, hole, *doubts))))
    assert alpha[40:300, 40:300].min() == 255 and alpha[407, 407] < 128


@pytest.mark.parametrize("level, alpha", [(20, 255), (0, 0)])
def test_a_small_hole_that_the_photo_does_not_show_needs_a_sure_mask(level, alpha):
    body, hole = ("rectangle", (20, 20, 620, 620), 255), ("rectangle", (200, 200, 227, 227), level)
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (640, 640, 3), np.uint8))
    cutout = matting.cut_out(photo, as_mask(drawn((640, 640), body, hole)))
    assert alpha_of(cutout)[214, 214] == alpha


def test_a_small_subject_gets_a_second_look():
    teeth = [("rectangle", (x, 700, x + 5, 760), 255) for x in range(1000, 1130, 14)]
    comb = drawn((1600, 1200), ("rectangle", (1000, 600, 1131, 700), 255), *teeth)
    seen = []

    def network(image):
        seen.append(image.size)
        return finds_red(image)

    subject = find_subject(read_photo(painted(comb)), network, True)
    assert len(seen) == 2 and max(seen[1]) < 400
    assert subject.box == pytest.approx(comb.getbbox(), abs=1)
    assert np.abs(alpha_of(subject.image) - comb).max() < 64
    find_subject(read_photo(painted(comb)), network, False)
    find_subject(read_photo(painted(comb.crop((980, 580, 1150, 780)))), network, True)
    assert len(seen) == 4


def test_a_second_look_that_finds_something_else_is_ignored():
    square = drawn((1600, 1200), ("rectangle", (1000, 600, 1200, 800), 255))
    label = as_mask(drawn((10, 10), ("rectangle", (4, 4, 5, 5), 255)))
    masks = iter([as_mask(square), label])
    subject = find_subject(read_photo(painted(square)), lambda _: next(masks), True)
    assert subject.box == pytest.approx(square.getbbox(), abs=12)


def rounded(size, box, radius):
    image = Image.new("L", size)
    ImageDraw.Draw(image).rounded_rectangle(box, radius, 255)
    return image


SIZE = 300, 240
FRAMES = {
    "margins": drawn(SIZE, ("rectangle", (70, 10, 280, 200), 255)),
    "rounded corners": rounded(SIZE, (0, 0, 299, 239), 90),
    "rounded, with margins": rounded(SIZE, (30, 30, 270, 210), 30),
    "ellipse": drawn(SIZE, ("ellipse", (0, 0, 299, 239), 255)),
    "tilted": Image.new("L", SIZE, 255).rotate(20, expand=True).resize(SIZE),
    "tilted, with margins": drawn(SIZE, ("rectangle", (50, 50, 250, 190), 255)).rotate(8),
    "one corner": ImageOps.invert(drawn(SIZE, ("polygon", (0, 0, 70, 0, 0, 70), 255))),
    "veil": Image.new("L", SIZE, 100),
}
OUTLINES = {
    "ball": drawn(SIZE, ("ellipse", (50, 20, 250, 220), 255)).filter(ImageFilter.GaussianBlur(3)),
    "bust": drawn(SIZE, ("ellipse", (90, 0, 210, 170), 255), ("ellipse", (0, 130, 299, 400), 255)),
    "cross": drawn(
        SIZE, ("rectangle", (0, 70, 299, 169), 255), ("rectangle", (100, 0, 199, 239), 255)
    ),
    "nothing": drawn(SIZE),
}
SPOT = drawn(SIZE, ("ellipse", (120, 90, 180, 150), 255))


@pytest.mark.parametrize("name", FRAMES)
def test_a_photo_in_a_transparent_frame_is_cut(name):
    photo = painted(SPOT)
    photo.paste(RED, mask=FRAMES[name].point(lambda level: 255 * (level == 0)))  # Hidden.
    photo.putalpha(FRAMES[name])
    subject = find_subject(read_photo(photo), finds_red, True)
    assert subject.box == pytest.approx(SPOT.getbbox(), abs=2)
    assert subject.image.getpixel((150, 120)) == photo.getpixel((150, 120))


@pytest.mark.parametrize("name", OUTLINES)
def test_a_picture_that_is_cut_out_keeps_its_subject_and_hides_nothing(name):
    picture = painted(SPOT, background="white")
    picture.putalpha(OUTLINES[name])
    result = find_subject(read_photo(picture), finds_red, True).image
    visible = np.asarray(OUTLINES[name])[..., None] > 0
    np.testing.assert_array_equal(result, np.asarray(picture) * visible)


def test_a_plain_rectangle_on_transparency_is_its_own_subject():
    picture = Image.new("RGB", SIZE, "white")
    picture.putalpha(FRAMES["margins"])
    result = find_subject(read_photo(picture), finds_red, True).image
    np.testing.assert_array_equal(alpha_of(result), FRAMES["margins"])


def disc(radius):
    return drawn((800, 800), ("ellipse", (400 - radius,) * 2 + (400 + radius,) * 2, 255))


STRIPES = drawn((800, 800), *(("rectangle", (x, 0, x + 19, 800), 255) for x in range(0, 800, 40)))
ON_PLAIN = {
    "red on blue": painted(disc(250)),
    "pale": painted(disc(250), (200, 190, 170), "white"),
    "black": painted(disc(250), "black", "white"),
    "striped": painted(disc(250), painted(STRIPES, RED, "navy"), "white"),
    "outlined": painted(disc(250), painted(disc(242), "gold", "black"), "white"),
}


@pytest.mark.parametrize("error", [-8, -4, 4, 8])  # The mask's pixels are 5 of the photo's.
@pytest.mark.parametrize("name", ON_PLAIN)
def test_a_mask_just_off_a_sharp_edge_leaves_no_slit_and_no_sliver(error, name):
    alpha = alpha_of(matting.cut_out(ON_PLAIN[name], as_mask(disc(250 + error))))
    assert np.abs(alpha - disc(250)).max() < 100


@pytest.mark.filterwarnings("error")
@hypothesis.given(
    arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=9)),
    array_shapes(min_dims=2, max_dims=2, max_side=70),
    array_shapes(min_dims=2, max_dims=2, max_side=25),
)
def test_any_mask_keeps_opaque_pixels_and_hides_the_rest(pattern, photo_size, mask_size):
    blots = Image.fromarray(pattern)
    photo = painted(blots.resize(photo_size, Image.Resampling.NEAREST))
    mask = np.asarray(blots.resize(mask_size), np.float32) / 255
    pixels = np.asarray(find_subject(read_photo(photo), lambda _: mask, True).image)
    opaque = pixels[..., 3] == 255
    np.testing.assert_array_equal(pixels[opaque][:, :3], np.asarray(photo)[opaque])
    assert not pixels[pixels[..., 3] < 15].any()

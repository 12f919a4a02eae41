"""The cut-out in TensorFlow operations against the one in NumPy, from the same mask."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import scene
from PIL import Image, ImageDraw, ImageFilter

from keras_srnet.export.serving import cutout
from keras_srnet.export.serving.islands import islands_at
from srnet_runtime.cutout import matting
from srnet_runtime.cutout.islands import find_islands


def served(photo, mask):
    pixels = tf.constant(np.asarray(photo))
    return cutout.cut_out.python_function(pixels, pixels, tf.constant(mask)).numpy()


def blurred(mask):
    small = mask.resize((96, 96), Image.Resampling.BILINEAR).filter(ImageFilter.GaussianBlur(1))
    return np.asarray(small, "float32") / 255


@pytest.mark.parametrize("size", [(150, 110), (900, 1300)])
def test_edges_and_colours_are_the_same(size):
    photo, mask = scene(size=size)
    photo = photo.filter(ImageFilter.GaussianBlur(size[0] / 100))
    expected = np.asarray(matting.cut_out(photo, blurred(mask)), float)
    soft = (expected[..., 3] > 50) & (expected[..., 3] < 200)
    assert np.abs(np.asarray(photo) - expected[..., :3])[soft].mean() > 10
    assert np.abs(served(photo, blurred(mask)) - expected)[soft].mean() < 1


def test_a_speck_goes_but_a_sure_dot_and_a_large_doubtful_part_stay():
    photo, mask = Image.new("RGB", (192, 192), "grey"), Image.new("L", (96, 96))
    for box, level in [
        ((2, 2, 70, 70), 255),
        ((85, 10, 88, 13), 200),
        ((85, 40, 88, 43), 255),
        ((10, 80, 50, 92), 200),
    ]:
        ImageDraw.Draw(mask).rectangle(box, level)
    alpha = served(photo, np.asarray(mask, "float32") / 255)[..., 3]
    assert not alpha[:50, 160:].any() and alpha[84, 174] > 127 and alpha[172, 60] > 127


def test_a_pinhole_is_filled_but_a_sure_hole_and_a_large_doubtful_one_stay():
    photo, mask = Image.new("RGB", (192, 192), "grey"), Image.new("L", (96, 96), 255)
    for box, level in [((10, 10, 13, 13), 55), ((10, 40, 13, 43), 0), ((40, 70, 80, 82), 55)]:
        ImageDraw.Draw(mask).rectangle(box, level)
    result = served(photo, np.asarray(mask, "float32") / 255)
    assert (result[:50, :50] == (128, 128, 128, 255)).all()
    assert result[84, 24, 3] < 128 and result[152, 120, 3] < 128


@pytest.mark.parametrize("level", [0, 0.4, 1])
def test_a_flat_mask(level):
    photo, mask = Image.new("RGB", (20, 30), "grey"), np.full((12, 12), level, "float32")
    np.testing.assert_allclose(served(photo, mask), np.int16(matting.cut_out(photo, mask)), atol=1)


@pytest.mark.parametrize("seed", range(20))
def test_islands_are_the_same(seed):
    random = np.random.default_rng(seed)
    binary = random.random(random.integers(1, 40, 2)) < random.uniform(0.2, 0.6)
    labels, areas = islands_at(tf.constant(binary), tf.constant(np.flatnonzero(binary), tf.int32))
    expected = find_islands(binary)
    by_pixel = expected.areas[expected.labels.repeat(expected.lengths)]
    np.testing.assert_equal(areas.numpy()[labels], by_pixel)

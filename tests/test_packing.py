"""The zoo's weights files."""

import numpy as np
import pytest
from helpers import array, scene_arrays, tiny_model

from keras_srnet.models import packing

# Wide enough for one kernel to be stored in int8.
WIDE = {"lateral_filters": (128, 128), "fusion_filters": (128,)}


@pytest.mark.parametrize("int8", [False, True])
def test_packed_weights_give_the_same_maps(int8, tmp_path):
    model, other = tiny_model(image_size=48, **WIDE), tiny_model(1, **WIDE)
    packing.save_packed(model, tmp_path / "a.npz", int8)
    packing.read_packed(tmp_path / "a.npz").load_into(other)
    images = scene_arrays(2)[0].astype("float32")
    np.testing.assert_allclose(array(other(images)), array(model(images)), atol=5e-3)
    assert other.image_size == 48
    with np.load(tmp_path / "a.npz") as stored:
        assert any(value.dtype == np.int8 for value in stored.values()) == int8


def test_each_channel_keeps_its_own_precision(tmp_path):
    model = tiny_model(**WIDE)
    kernel = model.get_layer("fusion1").fusion_conv.kernel
    original = array(kernel) * np.array([0, 1e-42, *np.logspace(-6, 2, 126)], "float32")
    kernel.assign(original)
    packing.save_packed(model, tmp_path / "a.npz", int8=True)
    packing.read_packed(tmp_path / "a.npz").load_into(model)
    error, largest = (np.abs(x).max(axis=(0, 1, 2)) for x in (array(kernel) - original, original))
    assert np.all(error <= largest / 250 + 1e-37)

"""What holds for every format: the check, the frozen graph, and each builder."""

import functools

import keras
import numpy as np
import pytest
from export_helpers import assert_plain_operations, grouped_backbone
from helpers import redness_model, scene_arrays, tiny_model

import keras_srnet
from keras_srnet.export import checking, samples
from keras_srnet.export.frozen_graph import frozen
from srnet_runtime.runners import open_runner


class Altered:
    """A runner that changes another's output, as a faulty export would."""

    def __init__(self, model, change):
        self.runner, self.change = open_runner(model), change
        self.size = self.runner.size

    def __call__(self, images):
        return self.change(self.runner(images))


def test_the_zoos_model_finds_a_subject_in_each_drawn_picture():
    runner = open_runner("srnet_lite.duts")
    areas = [runner(picture[None]).mean() for picture in samples.drawn_pictures(runner.size)]
    assert len(areas) == 8 and min(areas) > 0.05 and max(areas) < 0.5


@pytest.mark.parametrize("change", [np.zeros_like, np.ones_like, lambda x: x[:, ::-1]])
def test_a_faulty_export_is_refused(change):
    model = redness_model()
    with pytest.raises(ValueError, match="not written"):
        checking.compare(model, Altered(model, change), tolerance=0.1)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_an_export_that_overflows_is_named(value):
    model = redness_model()
    with pytest.raises(ValueError, match=r"not written.*NaN or infinity"):
        checking.compare(model, Altered(model, lambda x: x + value))


def test_losing_a_small_subject_in_the_users_photos_is_refused():
    model, photo = redness_model(), np.full((64, 64, 3), (0, 0, 255), "float32")
    photo[:4, :4] = 255, 0, 0
    exported = Altered(model, lambda x: x * (not 0.003 < (x > 0.99).mean() < 0.005))
    assert checking.compare(model, exported, 0.1)[2] < 0.1
    with pytest.raises(ValueError, match="photos kept out of calibration"):
        checking.compare(model, exported, 0.1, photos=[photo])


def test_a_model_that_gives_no_probabilities_is_named(tmp_path):
    model = redness_model()
    model.set_weights([weight * np.nan for weight in model.get_weights()])
    with pytest.raises(ValueError, match="finite weights"):
        keras_srnet.export_tflite(model, tmp_path / "a.tflite")


def test_the_frozen_graph_computes_the_same_with_batch_norms_folded():
    model, random = tiny_model(backbone=grouped_backbone()), np.random.default_rng(0)
    model.set_weights([w * random.uniform(0.5, 1, w.shape) + 0.02 for w in model.get_weights()])
    images, network = scene_arrays(3)[0].astype("float32"), frozen(model, (32, 32))
    expected = model.predict_on_batch(images)
    assert expected.std() > 1e-3
    np.testing.assert_allclose(network(images), expected, atol=1e-5)
    operations = network.get_concrete_function().graph.get_operations()
    pairs = {(x.op.type, operation.type) for operation in operations for x in operation.inputs}
    assert ("DepthwiseConv2dNative", "BiasAdd") in pairs and ("BiasAdd", "Relu") in pairs
    assert not pairs & {("Conv2D", "Mul"), ("Const", "Rsqrt"), ("Const", "Pad")}


@functools.cache
def built(name):
    keras.utils.set_random_seed(0)
    options = {"backbone": "resnet50"} if name == "R" else {}
    return getattr(keras_srnet, f"SRNet_{name}")(weights=None, image_size=70, **options)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Dino", "Lite", "R", "V"])
def test_every_builder_as_onnx(name, tmp_path):
    pytest.importorskip("tf2onnx")
    path = keras_srnet.export_onnx(built(name), tmp_path / "a.onnx").path
    images = scene_arrays(3, 70)[0].astype("float32")
    expected = built(name).predict_on_batch(images)
    np.testing.assert_allclose(open_runner(path)(images), expected, atol=1e-3)


@pytest.mark.slow
def test_a_transformer_as_a_saved_model(tmp_path):
    report = keras_srnet.export_saved_model(built("Dino"), tmp_path / "1")
    assert report.max_difference < 1e-4
    assert_plain_operations(report.path)


@pytest.mark.slow
@pytest.mark.parametrize("quantize", ["float16", "dynamic"])
def test_a_transformer_as_tflite(quantize, tmp_path):
    report = keras_srnet.export_tflite(built("Dino"), tmp_path / "a.tflite", quantize)
    assert report.mean_difference < 0.02
    assert report.size_bytes < {"float16": 46e6, "dynamic": 25e6}[quantize]

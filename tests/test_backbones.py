"""The networks of keras.applications as backbones."""

import http.client
import inspect

import keras
import numpy as np
import pytest
from helpers import ROOT, array, scene_arrays, tiny_model

import keras_srnet
from keras_srnet import SRNet, SRNet_R
from keras_srnet.backbones import applications, normalisation
from keras_srnet.models.loading import start_model

# The smallest member of each family, and its finest stride.
SMALLEST = {
    "ConvNeXtTiny": 4,
    "DenseNet121": 2,
    "EfficientNetB0": 2,
    "EfficientNetV2B0": 2,
    "InceptionResNetV2": 2,
    "InceptionV3": 2,
    "MobileNet": 2,
    "MobileNetV2": 2,
    "MobileNetV3Small": 2,
    "NASNetMobile": 2,
    "ResNet50": 2,
    "ResNet50V2": 2,
    "VGG16": 2,
    "VGG19": 2,
    "Xception": 2,
}
# An eager step is slow on JAX, which compiles each operation.
QUICK = None if keras.backend.backend() == "jax" else "MobileNet"
NARROW = {"reasoning_filters": (8,), "reasoning_units": (1,), "dilation_rates": (2,)}
IMAGES, MASKS = (part.astype("float32") for part in scene_arrays(2, 224))


def family(name):
    return inspect.getmodule(getattr(keras.applications, name))


def small_stock(name, *first, **options):
    """Three strided convolutions under a name, as a stand-in for a stock model."""
    convs = [keras.layers.Conv2D(4, 3, 2, "same", **options) for _ in range(3)]
    return keras.Sequential([keras.Input((None, None, 3)), *first, *convs], name=name)


def assert_close(ours, theirs):
    ours, theirs = array(ours), array(theirs)
    assert np.abs(ours - theirs).max() < 1e-3 * np.abs(theirs).max()


def check_life_cycle(model, folder):
    """Steps at an odd and oblong size, saves, reloads and exports."""
    images, masks = IMAGES[:, :91, :77], MASKS[:, :91, :77] / 255
    kernel = next(weight for weight in model.backbone.weights if weight.ndim == 4)
    before = array(kernel).copy()
    loss = keras_srnet.losses.CrossentropyIoU()
    # Batch norm over two 1×1 maps can give gradients so large that the next pass overflows.
    optimizer = keras.optimizers.SGD(global_clipnorm=1.0)
    model.compile(optimizer, loss, run_eagerly=True, jit_compile=False)
    with pytest.warns(UserWarning, match="Training at 91×77"):
        assert np.isfinite(model.train_on_batch(images, masks))
    assert not np.array_equal(array(kernel), before)

    model.save(folder / "model.keras")
    loaded = keras_srnet.load_model(folder / "model.keras")
    saliency = array(loaded(images))
    assert saliency.shape == (2, 91, 77, 1) and loaded.architecture == model.architecture
    np.testing.assert_allclose(saliency, array(model(images)), atol=1e-5, equal_nan=False)
    if keras.backend.backend() == "tensorflow":
        report = keras_srnet.export_tflite(loaded, folder / "model.tflite", image_size=80)
        assert report.mean_difference < 1e-3


def test_every_family_is_tested():
    assert set(map(family, SMALLEST)) == set(map(family, applications.NAMES))


@pytest.mark.parametrize(
    "name",
    [n if n == QUICK else pytest.param(n, marks=pytest.mark.slow) for n in SMALLEST],
)
def test_a_family_by_name(name, monkeypatch, tmp_path):
    stock = applications.build(name, None)
    monkeypatch.setattr(applications, "build", lambda *_: stock)
    levels = 6 - SMALLEST[name].bit_length() + 1
    widths = {"lateral_filters": [8] * levels, "fusion_filters": [8] * (levels - 1)}
    model = SRNet(name, weights=None, **widths, **NARROW)
    assert applications.name_of(stock) == name

    maps = model.backbone(IMAGES[:1])
    strides = [2 ** round(np.log2(224 / x.shape[1])) for x in maps]
    assert strides == [2, 4, 8, 16, 32][-levels:]
    assert_close(maps[-1], stock(family(name).preprocess_input(IMAGES[:1].copy())))
    check_life_cycle(model, tmp_path)


@pytest.mark.slow
def test_the_papers_resnet101(tmp_path):
    model = SRNet_R(weights=None)
    assert model.backbone.get_layer("conv4_block23_out")
    check_life_cycle(model, tmp_path)


@pytest.mark.parametrize("name", applications.NAMES)
def test_the_normalisation_is_the_familys(name):
    pixels = IMAGES[:1, ::16, ::16]
    expected = family(name).preprocess_input(pixels.copy())
    np.testing.assert_allclose(
        array(applications.normalisation_of(name)(pixels)), expected, atol=1e-4
    )


def test_a_stock_model_gets_its_pyramid_and_shares_its_layers():
    stock = keras.applications.MobileNet((64, 64, 3), alpha=0.25, weights=None)
    stock.trainable = False
    model = SRNet(stock)
    assert [shape[1] for shape in model.backbone.output_shape] == [32, 16, 8, 4, 2]
    assert model.image_size == 64 and model.get_layer("fusion4")
    assert model.backbone.get_layer("normalisation").offset == [-1, -1, -1]
    assert model.backbone.get_layer("conv1_bn").momentum == 0.9
    assert not model.backbone.trainable_weights
    stock.trainable = True
    assert model.backbone.trainable_weights


@pytest.mark.parametrize(("name", "inside"), [("vgg16", False), ("vgg16", True), ("mine", True)])
def test_a_stock_model_is_normalised_once(name, inside):
    stock = small_stock(name, *[keras.layers.Rescaling(0.01)] * inside)
    pixels = IMAGES if inside else keras.applications.vgg16.preprocess_input(IMAGES.copy())
    assert_close(SRNet(stock).backbone(IMAGES)[-1], stock(pixels))


@pytest.mark.parametrize(
    ("name", "cause"), [("mine", "its name is not"), ("efficientnetv2-b0", "include_preprocessing")]
)
def test_an_unknown_normalisation_is_named(name, cause):
    with pytest.raises(ValueError, match=f"Cannot tell which normalisation '{name}'.*{cause}"):
        SRNet(small_stock(name))


def test_a_single_map_is_used_only_when_asked_for(tmp_path):
    hidden = keras.Sequential([keras.Input((None, None, 3)), small_stock("inner")], name="vgg16")
    with pytest.raises(ValueError, match="no feature pyramid"):
        SRNet(hidden)
    SRNet(small_stock("mine"), lateral_filters=[8]).save(tmp_path / "one.keras")
    assert len(keras_srnet.load_model(tmp_path / "one.keras").backbone.outputs) == 1


def test_weights_are_refused_where_the_normalisation_differs(tmp_path):
    def model(rescalings):
        scales = [keras.layers.Rescaling(0.1) for _ in range(rescalings)]
        return SRNet(small_stock("efficientnetb0", *scales))

    model(2).save_weights(tmp_path / "imagenet.weights.h5")
    with pytest.raises(ValueError, match="backbone_variant='EfficientNetB0/2 rescalings'"):
        model(1).load_weights(tmp_path / "imagenet.weights.h5")


def test_training_starts_from_a_name(monkeypatch):
    asked = []

    def download(include_top, weights):
        asked.append(weights)
        return small_stock("xception")

    download.__module__ = keras.applications.Xception.__module__
    monkeypatch.setattr(keras.applications, "Xception", download)
    assert start_model("Xception").pretrained and SRNet("Xception").pretrained
    assert not SRNet("Xception", weights=None).pretrained
    assert asked == ["imagenet", "imagenet", None]


def test_wrong_names_and_weights_are_named():
    with pytest.raises(ValueError, match=r"no network 'resnet'.*ResNet50"):
        SRNet("resnet")
    with pytest.raises(ValueError, match=r"Unknown model 'resnet'.*srnet_v.*EfficientNetV2B0"):
        start_model("resnet")
    with pytest.raises(FileNotFoundError, match="No such file: duts"):
        SRNet("VGG16", weights="duts")
    with pytest.raises(ValueError, match="given by name"):
        SRNet(small_stock("vgg16"), weights="imagenet")


@pytest.mark.parametrize(
    "error",
    [
        Exception("URL fetch failure on the weights: None -- no route"),
        ConnectionResetError(),
        http.client.IncompleteRead(b""),
        ValueError("Incomplete or corrupted file detected."),
    ],
)
def test_a_failed_download_names_the_remedy(monkeypatch, error):
    def fail(**_):
        raise error

    monkeypatch.setattr(keras.applications, "VGG16", fail)
    with pytest.raises(ConnectionError, match="hf://timm/vgg16"):
        keras_srnet.SRNet_V()
    with pytest.raises(ConnectionError, match="keras/models"):
        SRNet("VGG16")


@pytest.mark.parametrize(
    ("name", "stated"),
    [
        ("DenseNet121", normalisation.IMAGENET),
        ("VGG16", normalisation.CAFFE),
        ("Xception", normalisation.SYMMETRIC),
    ],
)
def test_the_stated_normalisations_are_kerass(name, stated):
    expected = family(name).preprocess_input(IMAGES.copy())
    np.testing.assert_allclose(array(stated(IMAGES)), expected, atol=1e-4)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="It uses tf.data")
def test_the_docs_pipeline_runs(dataset_dir, monkeypatch):
    page = (ROOT / "docs/backbones.md").read_text().split("own tf.data pipeline\n")[1]
    paths = {
        f"{kind}_paths": sorted(map(str, (dataset_dir / folder).iterdir()))
        for kind, folder in (("photo", "images"), ("mask", "masks"))
    }
    monkeypatch.setattr(keras_srnet, "SRNet_Lite", tiny_model)
    names = {"keras": keras, "keras_srnet": keras_srnet, **paths}
    exec(page.split("```")[1].removeprefix("python"), names)
    assert set(names["model"].history.history) == {"loss", "mae", "max_f"}

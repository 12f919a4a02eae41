"""The model contract."""

import keras
import numpy as np
import pytest
from helpers import array, iou, run_python, scene_arrays, tiny_model

import keras_srnet
from keras_srnet import SRNet, SRNet_Lite, SRNet_R, SRNet_V, layers, losses, metrics
from keras_srnet.backbones import applications, mobilenet, resnet
from keras_srnet.keras_internals import all_layers
from keras_srnet.models.architectures import spread_units
from keras_srnet.models.precision import with_policy
from keras_srnet.training import RECIPES
from keras_srnet.training.freezing import training_graph

IMAGES = scene_arrays(2, 64)[0].astype("float32")


def units(model):
    return [layer for layer in model.layers if isinstance(layer, layers.SRUnit)]


@pytest.fixture(scope="module")
def paper_models():
    return {"r": SRNet_R(backbone="resnet50", weights=None), "v": SRNet_V(weights=None)}


@pytest.mark.parametrize(
    ("key", "strides", "channels", "stages"),
    [
        ("r", [2, 4, 8, 16, 32], [64, 256, 512, 1024, 2048], (1, 1, 2)),
        ("v", [2, 4, 8, 8, 8], [128, 256, 512, 512, 1024], (3, 7, 3)),
    ],
)
def test_follows_the_paper(paper_models, key, strides, channels, stages):
    model = paper_models[key]
    maps = model.backbone(IMAGES[:1])
    assert [64 // m.shape[1] for m in maps] == strides
    assert [m.shape[3] for m in maps] == channels
    assert model.get_layer("fusion1").filters == 128
    expected = np.repeat([(64, 2), (48, 2), (32, 1)], stages, axis=0).tolist()
    assert [[unit.filters, unit.dilation_rate] for unit in units(model)] == expected
    assert model.image_size == 320
    output = array(model(IMAGES[:1, :61, :43]))
    assert output.shape == (1, 61, 43, 1) and output.dtype == np.float32
    assert 0 <= output.min() <= output.max() <= 1


def test_predicts_the_same_in_a_new_process(paper_models, tmp_path):
    models = {**paper_models, "lite": SRNet_Lite(image_size=96)}
    for name, model in models.items():
        model.save(tmp_path / f"{name}.keras")
    np.save(tmp_path / "images.npy", IMAGES)
    script = f"""
import keras, keras_srnet, numpy as np
for name in {list(models)}:
    model = keras.saving.load_model(name + ".keras")
    output = keras.ops.convert_to_numpy(model(np.load("images.npy")))
    np.savez(name, output=output, size=model.image_size)
"""
    run_python("-c", script, cwd=tmp_path)
    for name, model in models.items():
        loaded = np.load(tmp_path / f"{name}.npz")
        np.testing.assert_allclose(loaded["output"], array(model(IMAGES)), atol=1e-5)
        assert loaded["size"] == model.image_size


@pytest.mark.parametrize(
    ("options", "fusions", "rates"),
    [
        ({"ablation": "bps"}, 0, []),
        ({"ablation": "hfs"}, 4, []),
        ({"ablation": "bfr"}, 4, [1] * 13),
        ({"reasoning_units": 4}, 4, [2, 2, 1, 1]),
    ],
)
def test_ablations(options, fusions, rates):
    model = SRNet_V(weights=None, input_shape=(33, 25, 3), **options)
    assert sum(isinstance(layer, layers.LateralFusion) for layer in model.layers) == fusions
    assert [unit.dilation_rate for unit in units(model)] == rates
    assert model.output_shape == (None, 33, 25, 1)


def test_the_variant_travels_with_the_weights(tmp_path):
    timm_variant, path = SRNet_Lite(image_size=128), tmp_path / "lite.weights.h5"
    timm_variant.save_weights(path)
    fresh = SRNet_Lite(weights=path)
    np.testing.assert_array_equal(array(fresh(IMAGES)), array(timm_variant(IMAGES)))
    assert fresh.image_size == 128
    other = SRNet_Lite(weights=None)
    before = other.get_weights()
    with pytest.raises(ValueError, match=r"backbone_variant='mobilenet_v3_large/timm'"):
        other.load_weights(path)
    np.testing.assert_equal(other.get_weights(), before)
    with pytest.raises(ValueError, match="dilation_rates"):
        SRNet_Lite(weights=path, ablation="bfr")


@pytest.mark.parametrize(
    ("spec", "family"), [(resnet.RESNET50, "resnet"), (mobilenet.V3_LARGE, "mobilenet_v3")]
)
def test_keras_weights_give_keras_features(spec, family, monkeypatch):
    stock = getattr(keras.applications, spec.application)(
        input_shape=IMAGES.shape[1:], include_top=False, weights=None
    )
    if family == "mobilenet_v3":  # Or else the features of a random one vanish.
        stock.set_weights([w * 4 if w.ndim == 4 else w for w in stock.get_weights()])
    downloaded = applications.build(spec.application, None, **spec.options)
    downloaded.set_weights(stock.get_weights())
    monkeypatch.setattr(applications, "build", lambda *_, **__: downloaded)
    ours = spec.build("keras", (None, None, 3), "imagenet")(IMAGES)[1]
    prepared = getattr(keras.applications, family).preprocess_input(IMAGES.copy())
    theirs = array(keras.Model(stock.input, stock.get_layer(spec.taps[1]).output)(prepared))
    assert np.abs(array(ours) - theirs).max() < 1e-4 * np.abs(theirs).max()


def test_learns_with_plain_fit_and_records_the_size(tmp_path):
    images, masks = scene_arrays(16, 40)
    model = tiny_model()
    model.compile(
        keras.optimizers.Adam(0.02),
        losses.BalancedCrossentropy(),
        metrics=[metrics.MaxFMeasure(), metrics.MeanAbsoluteError()],
    )
    train, val = keras_srnet.load_dataset((images, masks), 40, 4, validation_split=0.25)
    history = model.fit(train, validation_data=val, epochs=20, verbose=0).history
    assert history["val_max_f"][-1] > 0.9 and history["val_mae"][-1] < 0.1
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.image_size == 40 and isinstance(loaded.loss, losses.BalancedCrossentropy)
    assert iou(loaded.predict(images, verbose=0)[..., 0] > 0.5, masks > 0) > 0.75
    model.fit(keras_srnet.load_dataset((images[:4], masks[:4]), 48, 4), verbose=0)
    assert model.image_size == 48
    with pytest.warns(UserWarning, match="Training at 40×24"):
        model.fit(images[:4, :, :24], masks[:4, :, :24] / 255, verbose=0)


@pytest.mark.parametrize("workers", [1, 3])
def test_fit_reads_each_epochs_batches_in_order(workers):
    data, model, twin = scene_arrays(14, 16), tiny_model(), tiny_model()
    train = keras_srnet.load_dataset(data, 16, 4, augment=True, workers=workers)
    plain = keras_srnet.load_dataset(data, 16, 4, augment=True)
    for each in (model, twin):
        each.compile(keras.optimizers.SGD(0.1), "mse")
    model.fit(train, epochs=2, verbose=0)
    for epoch in range(2):
        for index in range(len(plain)):
            twin.train_on_batch(*plain.at(epoch)[index])
    for ours, theirs in zip(model.get_weights(), twin.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    model.fit(train, verbose=0, callbacks=keras.callbacks.CallbackList(model=model))
    assert train.epoch == 3


def test_spare_steps_score_no_sample_twice():
    data, model = keras_srnet.load_dataset(scene_arrays(10, 16), 16, 4), tiny_model()
    model.compile(loss="mse")
    once = model.evaluate(data, verbose=0)
    assert model.evaluate(data, steps=len(data) + 1, verbose=0) == pytest.approx(once)


def test_lites_saved_graph_is_the_same_in_every_build():
    configs = [SRNet_Lite(weights=None).get_config()["backbone"]["config"] for _ in range(2)]
    first, second = ([layer["name"] for layer in config["layers"]] for config in configs)
    assert first == second
    assert not [layer for layer in configs[0]["layers"] if "keras.src" in layer["module"]]


@pytest.mark.skipif(keras.backend.backend() == "torch", reason="XLA is TensorFlow's and JAX's")
def test_trains_under_xla_as_on_a_gpu():
    logs = []
    for jit in (False, True):
        model, measures = tiny_model(), [metrics.MaxFMeasure(), metrics.MeanAbsoluteError()]
        model.compile("sgd", losses.CrossentropyIoU(5), metrics=measures, jit_compile=jit)
        logs.append(model.train_on_batch(IMAGES, scene_arrays(2, 64)[1] / 255, return_dict=True))
    assert logs[1] == pytest.approx(logs[0], abs=1e-3)


def test_mixed_precision_gives_and_saves_float32(mixed_precision, tmp_path):
    model = tiny_model()
    model.backbone.get_layer("norm0").synchronized = True
    assert model.get_layer("fusion1").compute_dtype == "bfloat16"
    assert array(model(IMAGES)).dtype == np.float32
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    inner = [
        layer
        for layer in all_layers(loaded)
        if layer.weights and not isinstance(layer, keras.Model)
    ]
    assert {layer.compute_dtype for layer in inner} == {"float32"}
    assert not loaded.backbone.get_layer("norm0").synchronized
    np.testing.assert_allclose(array(loaded(IMAGES)), array(model(IMAGES)), atol=0.05)


def test_frozen_layers_survive_copying():
    model = tiny_model()
    model.backbone.trainable = model.get_layer("fusion1").trainable = False
    model.get_layer("reasoning1_unit1").output_norm.trainable = False
    copy = with_policy(model, "float32")
    assert len(copy.trainable_weights) == len(model.trainable_weights)
    np.testing.assert_array_equal(array(copy(IMAGES)), array(model(IMAGES)))


def test_an_own_backbone_keeps_its_size_lambdas_and_casts():
    images = keras.Input((64, 64, 3))
    x = keras.layers.Lambda(lambda x: x / 255)(keras.ops.cast(images, "float32"))
    backbone = keras.Model(images, [keras.layers.Conv2D(4, 3, n)(x) for n in (4, 8)])
    model = SRNet(backbone)
    copy = with_policy(model, "mixed_float16")
    np.testing.assert_allclose(array(copy(IMAGES)), array(model(IMAGES)), atol=0.02)
    copy.compile("adam", "mse")
    assert copy.image_size == 64 and isinstance(copy.optimizer, keras.optimizers.LossScaleOptimizer)


def test_errors_name_the_choices(tmp_path):
    with pytest.raises(ValueError, match=r"no weights 'duts'.*'imagenet'.*srnet_lite\.duts"):
        SRNet_R(weights="duts")
    with pytest.raises(ValueError, match="resnet50"):
        SRNet_R(backbone="resnet18")
    with pytest.raises(ValueError, match=r"srnet_lite\.duts"):
        keras_srnet.load_model("u2net")
    with pytest.raises(FileNotFoundError, match=r"gone\.weights\.h5"):
        SRNet_Lite(weights=tmp_path / "gone.weights.h5")
    images = keras.Input((None, None, 3))
    coarse_first = keras.Model(images, [keras.layers.MaxPooling2D(n)(images) for n in (4, 2)])
    with pytest.raises(ValueError, match="fine to coarse"):
        SRNet(coarse_first)


def test_damaged_foreign_and_unsafe_files_are_refused(tmp_path):
    tiny_model().save(tmp_path / "whole.keras")
    (tmp_path / "cut.keras").write_bytes((tmp_path / "whole.keras").read_bytes()[:5000])
    (tmp_path / "text.keras").write_text("not a model")
    unsafe = keras.Sequential([keras.Input((4, 4, 3)), keras.layers.Lambda(lambda x: x)])
    unsafe.save(tmp_path / "unsafe.keras")
    for name in ("cut", "text", "unsafe"):
        with pytest.raises(ValueError, match=f"{name}.keras is not a Keras model"):
            keras_srnet.load_model(tmp_path / f"{name}.keras")


def test_a_backbone_held_in_inference_mode_leaves_the_head_training():
    inner, images = tiny_model().backbone, keras.Input((None, None, 3))
    model = SRNet(keras.Model(images, inner(images, training=False)), image_size=32)
    model.compile("adam", "mse")
    photos, masks = scene_arrays(2, 32)
    model.fit(photos, masks[..., None] / 255, verbose=0)
    # Whether the backbone itself stays held is up to Keras: 3.16 holds it, and 3.13 does not.
    assert array(model.get_layer("top_norm").moving_mean).any()


def dilated_model():
    """Its pyramid ends in dilated convolutions, as VGG16's does here."""
    images = keras.Input((None, None, 3))
    maps = [keras.layers.Conv2D(8, 3, 2, "same")(images / 255)]
    for _ in range(2):
        maps.append(keras.layers.Conv2D(8, 3, padding="same", dilation_rate=2)(maps[-1]))
    widths = {"lateral_filters": (8, 8, 8), "fusion_filters": (8, 8)}
    return tiny_model(backbone=keras.Model(images, maps), **widths)


@pytest.mark.filterwarnings("ignore:Training at")
@pytest.mark.parametrize("build", [tiny_model, dilated_model])
@pytest.mark.parametrize("size", [(32, 44), (44, 32)])
def test_one_side_of_the_input_may_change(build, size):
    # TensorFlow then traces a graph in which only that side is unknown.
    model, masks = build(), scene_arrays(2, 64)[1][..., None] / 255
    model.compile("sgd", losses.CrossentropyIoU(5), metrics=[metrics.MaxFMeasure()])
    for height, width in [(32, 32), size]:
        images = IMAGES[:, :height, :width]
        np.testing.assert_allclose(model.predict_on_batch(images), array(model(images)), atol=1e-5)
        logs = model.fit(images, masks[:, :height, :width], batch_size=2, verbose=0).history
        assert np.isfinite(logs["loss"][0])


def test_a_total_of_units_gives_the_papers_stages():
    totals = {0: (0, 0, 0), 3: (1, 1, 1), 4: (1, 1, 2), 8: (2, 3, 3), 13: (3, 7, 3)}
    assert {total: spread_units(total) for total in totals} == totals


def test_stored_weights_keep_their_own_spread_of_a_total(tmp_path):
    SRNet_Lite(weights=None, reasoning_units=(3, 3, 4)).save_weights(tmp_path / "ten.weights.h5")
    model = SRNet_Lite(weights=tmp_path / "ten.weights.h5", reasoning_units=10)
    assert model.architecture["reasoning_units"] == [3, 3, 4]


@pytest.mark.parametrize("size", [(64, 48), 0, 32.5])
def test_an_image_size_that_is_no_side_is_named(size):
    with pytest.raises(ValueError, match="`image_size` must be one positive whole number"):
        tiny_model(image_size=size)
    with pytest.raises(ValueError, match="`image_size` must be one positive whole number"):
        tiny_model().image_size = size


def without_batch_norm(**options):
    images = keras.Input((None, None, 3))
    maps = [images / 255]
    for _ in range(4):
        maps.append(keras.layers.Conv2D(8, 3, 2, "same")(maps[-1]))
    widths = {"lateral_filters": [8] * 4, "fusion_filters": [8] * 3}
    return tiny_model(backbone=keras.Model(images, maps[1:]), **widths, **options)


@pytest.mark.parametrize(("pretrained", "trained"), [(None, 8), (False, 8), (True, 6)])
def test_only_a_pretrained_backbone_is_partly_frozen(pretrained, trained, tmp_path):
    model, fresh = without_batch_norm(pretrained=pretrained), without_batch_norm()
    model.save(tmp_path / "model.keras")
    model.save_weights(tmp_path / "model.weights.h5")
    fresh.load_weights(tmp_path / "model.weights.h5")
    for copy in (
        with_policy(model, "float32"),
        keras_srnet.load_model(tmp_path / "model.keras"),
        fresh,
    ):
        graph = training_graph(copy, RECIPES["fast"], synchronize=False)
        assert len(graph.backbone.trainable_weights) == trained


def test_a_record_from_before_the_entry_means_what_it_did():
    random, learnt, plain = tiny_model(), tiny_model(), without_batch_norm()
    learnt.backbone.get_layer("norm0").moving_variance.assign(np.full(8, 2.0))
    for model in (random, learnt, plain):
        model.adopt_record({**model.architecture, "image_size": 32})
    assert [model.pretrained for model in (random, learnt, plain)] == [False, True, True]


def test_builders_record_whether_they_are_pretrained(paper_models):
    assert SRNet_Lite().pretrained and not paper_models["v"].pretrained

"""The resumable run."""

import csv
import dataclasses
import json
import pathlib
import shutil
import signal

import keras
import numpy as np
import pytest
from helpers import array, run_python, scene_arrays, tiny_model

import keras_srnet
from keras_srnet.backend import kernels
from keras_srnet.models.network import Network
from keras_srnet.models.precision import with_policy
from keras_srnet.training import RECIPES, TrainingDiverged, hardware, loop, train
from keras_srnet.training.freezing import training_graph
from keras_srnet.training.run_folder import Progress, RunFolder

DATA = scene_arrays(20)
SMALL = {"batch_size": 4, "image_size": 32, "precision": "float32", "verbose": 0}


def log(folder):
    with open(folder / "log.csv") as file:
        return [{key: float(value) for key, value in row.items()} for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        ("fast", {"learning_rate": 0.02}),
        ("long", {"learning_rate": 0.02, "start_size": 32}),
        ("paper", {}),
    ],
)
def test_recipes_converge_and_leave_their_files(recipe, changes, tmp_path):
    path = train(DATA, tmp_path, tiny_model(), recipe, epochs=12, **changes, **SMALL)
    rows = log(tmp_path)
    assert rows[-1]["loss"] < 0.6 * rows[1]["loss"] and rows[-1]["val_max_f"] > 0.85
    files = {"checkpoint.npz", "config.json", "curves.png", "log.csv", "model.keras"}
    assert {file.name for file in tmp_path.iterdir()} == {*files, ".lock", "validation.png"}
    assert json.loads((tmp_path / "config.json").read_text())["epochs"] == 12
    best = keras_srnet.load_model(path)
    best.compile(loss="mse", metrics=[keras_srnet.metrics.MeanAbsoluteError()])
    val = keras_srnet.load_dataset(DATA, 32, validation_split=RECIPES[recipe].validation_split)[1]
    expected = max(rows, key=lambda row: row["val_max_f"] - row["val_mae"])["val_mae"]
    assert best.evaluate(val, verbose=0)[1] == pytest.approx(expected, abs=1e-4)


def test_a_resume_in_mid_epoch_ends_like_an_unbroken_run(tmp_path, monkeypatch):
    def go(name, **changes):
        train(DATA, tmp_path / name, tiny_model(), **{"epochs": 3, **SMALL, **changes})
        return np.load(tmp_path / name / "checkpoint.npz")

    unbroken = go("unbroken")
    save, steps = RunFolder.save_checkpoint, []

    def save_and_stop(self, values, progress):
        save(self, values, progress)
        steps.append(progress.step)
        if progress.step == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(RunFolder, "save_checkpoint", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        go("broken")
    resumed = go("broken")
    assert steps == list(range(1, 16))
    for key in set(unbroken) - {"progress"}:
        np.testing.assert_allclose(resumed[key], unbroken[key], atol=1e-5)
    assert [row["epoch"] for row in log(tmp_path / "broken")] == [0, 1, 2, 3]

    with pytest.raises(ValueError, match="epochs is 3 there and 4 now"):
        go("broken", epochs=4)
    with pytest.raises(ValueError, match="dataset is '20 pairs"):
        train((DATA[0], DATA[1][::-1]), tmp_path / "broken", tiny_model(), epochs=3, **SMALL)


def test_a_run_that_saved_nothing_does_not_bind_its_folder(tmp_path):
    folder = RunFolder(tmp_path)
    folder.write_config({"batch_size": 64})
    folder.check({"batch_size": 8})
    folder.model_path.touch()
    with pytest.raises(ValueError, match="batch_size is 64 there and 8 now"):
        folder.check({"batch_size": 8})


def test_a_model_that_no_run_made_is_not_overwritten(tmp_path):
    (tmp_path / "model.keras").write_text("mine")
    with pytest.raises(FileExistsError, match="no run to resume"):
        train(DATA, tmp_path, tiny_model(), **SMALL)


def test_nan_stops_the_run_and_keeps_the_last_good_model(tmp_path, monkeypatch):
    load = keras_srnet.data.PairDataset._load

    def poisoned(self, *arguments):
        images, masks = load(self, *arguments)
        return images * np.float32(np.nan if self._shuffle and self.epoch == 1 else 1), masks

    monkeypatch.setattr(keras_srnet.data.PairDataset, "_load", poisoned)
    with pytest.raises(TrainingDiverged, match="last good model"):
        train(DATA, tmp_path, tiny_model(), epochs=3, **SMALL)
    kept = keras_srnet.load_model(tmp_path / "model.keras")
    assert all(np.isfinite(weights).all() for weights in kept.get_weights())


@pytest.mark.parametrize("precision", ["mixed_bfloat16", "mixed_float16"])
def test_mixed_precision_with_a_frozen_backbone(precision, tmp_path):
    start, options = tiny_model(), {**SMALL, "precision": precision}
    model = keras_srnet.load_model(
        train(DATA, tmp_path, start, epochs=2, backbone="frozen", **options)
    )
    np.testing.assert_equal(model.backbone.get_weights(), start.backbone.get_weights())
    assert model.backbone.trainable_weights
    assert not np.allclose(*(m.get_layer("top_conv").get_weights()[0] for m in (model, start)))


def test_the_folded_graph_computes_what_the_model_does():
    model = with_policy(keras_srnet.SRNet_Lite(), "float32")
    graph = training_graph(model, RECIPES["fast"], synchronize=False)
    images = scene_arrays(1, 64)[0].astype("float32")
    np.testing.assert_allclose(array(graph(images)), array(model(images)), atol=1e-3)
    trained = {id(variable) for variable in graph.trainable_weights}
    names = ["conv", *(f"expanded_conv_{n}" for n in ("2_project", "3_depthwise", "3_project"))]
    kernels = [model.backbone.get_layer(name).kernel for name in names]
    assert [id(kernel) in trained for kernel in kernels] == [False, False, False, True]


def test_the_trainers_wide_convolution_learns_as_kerass_does():
    model = keras_srnet.SRNet_V(weights=None)
    graph = training_graph(model, dataclasses.replace(RECIPES["fast"], backbone="frozen"), False)
    conv, spread = model.backbone.get_layer("conv6"), graph.backbone.get_layer("conv6_spread")
    for variable in conv.weights:
        variable.trainable = True
    maps = np.random.default_rng(0).normal(size=(2, 5, 19, 512)).astype("float32")
    start, results = conv.get_weights(), []
    for layer in (conv, spread):
        conv.set_weights(start)
        learner = keras.Sequential([keras.Input((None, None, 512)), layer])
        learner.compile(keras.optimizers.SGD(100.0), "mse")
        learner.train_on_batch(maps, np.ones((2, 5, 19, 1024), "float32"))
        results.append(array(conv.kernel) - start[0])
    assert np.abs(results[0]).max() > 1e-2
    np.testing.assert_allclose(*results, atol=2e-3)


def test_the_trainers_hard_swish_learns_as_kerass_does():
    x, results = np.linspace(-5, 5, 24, dtype="float32")[None], []
    for activation in (kernels.hard_swish, keras.ops.hard_swish):
        shift = keras.layers.Dense(24, kernel_initializer="identity")
        last = keras.layers.Lambda(activation, output_shape=(24,))
        model = keras.Sequential([keras.Input((24,)), shift, last])
        model.compile(keras.optimizers.SGD(1.0), "mse")
        results.append([model.train_on_batch(x, x + 1), *array(shift.bias)])
    np.testing.assert_allclose(*results, atol=1e-5)


def test_a_nested_or_frozen_backbone_follows_the_recipe():
    inner, images = tiny_model().backbone, keras.Input((None, None, 3))
    inner.get_layer("norm0").moving_variance.assign(np.full(8, 2.0))
    fine, coarse = inner(images)
    model = keras_srnet.SRNet(keras.Model(images, [fine, fine, coarse, coarse]), image_size=32)
    model.trainable = False
    graph = training_graph(model, RECIPES["fast"], synchronize=False)
    before = [array(weight) for weight in inner.weights]
    graph.compile("adam", "mse")
    graph.train_on_batch(DATA[0][:2], DATA[1][:2, ..., None] / 255)
    for weight, old in zip(inner.weights, before, strict=True):
        assert np.array_equal(array(weight), old) == weight.name.startswith("moving"), weight.path
    assert array(model.get_layer("top_norm").moving_mean).any()


def test_the_backbone_has_its_own_rate():
    model = tiny_model()
    recipe = dataclasses.replace(RECIPES["paper"], backbone_rate=0.1)
    pair = [model.backbone.get_layer("norm0").beta, model.get_layer("top_norm").beta]
    recipe.make_optimizer(10, model.backbone).apply([keras.ops.ones((8,))] * 2, pair)
    assert [array(variable)[0] for variable in pair] == pytest.approx([-0.001, -0.01])


def test_sizes_rise_to_the_size_shipped():
    recipe = dataclasses.replace(RECIPES["fast"], epochs=10, image_size=288, start_size=160)
    sizes = [recipe.size_at(epoch) for epoch in range(10)]
    assert sizes == [160, 160, 192, 192, 224, 224, 256, 256, 288, 288]


def test_tensorboard(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.plugin_event_accumulator")
    train(DATA, tmp_path, tiny_model(), epochs=2, tensorboard=True, **SMALL)
    reader = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in reader.Tensors("val_max_f")] == [1, 2]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The folder of a finished run whose model finds the subject."""
    folder = tmp_path_factory.mktemp("trained")
    train(DATA, folder, tiny_model(), epochs=8, learning_rate=0.02, **SMALL)
    return folder


def weights_of(path):
    return keras_srnet.load_model(path).get_weights()


def test_a_start_that_no_epoch_beats_is_kept(trained, tmp_path, capsys):
    photos, masks = DATA
    wrong = photos, masks[:, ::-1, ::-1]
    options = {**SMALL, "verbose": 2, "epochs": 2, "learning_rate": 0.1}
    best = train(
        wrong, tmp_path, trained / "model.keras", validation=scene_arrays(4, 40), **options
    )
    np.testing.assert_equal(weights_of(best), weights_of(trained / "model.keras"))
    said = capsys.readouterr().out
    assert "No epoch beat the start" in said and "on the CPU" in said
    assert [row["epoch"] for row in log(tmp_path)] == [0, 1, 2]


def test_a_trained_model_is_tuned_gently_and_all_pairs_can_train(trained, tmp_path):
    start = keras_srnet.load_model(trained / "model.keras")
    tuned = keras_srnet.load_model(
        train(DATA, tmp_path, start, epochs=1, validation_split=0, **SMALL)
    )
    config = json.loads((tmp_path / "config.json").read_text())
    assert config["learning_rate"] == RECIPES["tune"].for_pairs(20).learning_rate
    assert list(log(tmp_path)[0]) == ["epoch", "image_size", "loss", "seconds"]
    before, after = (model.get_layer("top_norm") for model in (start, tuned))
    assert np.array_equal(array(before.moving_mean), array(after.moving_mean))
    assert not np.array_equal(array(before.gamma), array(after.gamma))


@pytest.mark.parametrize(("gains", "best"), [([0.01, 0.019], 0), ([0.01, 0.021, 0.022, 0], 3)])
def test_only_the_start_has_a_margin(gains, best):
    progress = Progress()
    for epoch, gain in enumerate([0, *gains]):
        progress.history.append({"epoch": epoch, "val_max_f": 0.9, "val_mae": 0.05 - gain})
        progress.consider(progress.history[-1], margin=0.02, subject_share=1)
    assert progress.best_epoch == best


@pytest.mark.parametrize(("empty", "best"), [(0, 0), (2, 1)])
def test_max_f_counts_only_for_the_pairs_with_a_subject(empty, best, tmp_path, monkeypatch, capsys):
    scores = iter([{"max_f": 0.97, "mae": 0.14}, {"max_f": 0.87, "mae": 0.06}])
    monkeypatch.setattr(Network, "evaluate", lambda *_, **__: next(scores))
    photos, masks = scene_arrays(4, 40)
    masks[:empty] = 0
    options = {**SMALL, "verbose": 2, "epochs": 1}
    train(DATA, tmp_path, tiny_model(), validation=(photos, masks), **options)
    assert ("The best model, of epoch 1" if best else "No epoch beat") in capsys.readouterr().out


def test_a_gain_that_could_be_chance_keeps_the_start(tmp_path, capsys):
    options = {**SMALL, "verbose": 2, "epochs": 3, "learning_rate": 0.02, "margin": 4}
    best = train(DATA, tmp_path, tiny_model(), validation=scene_arrays(4, 40), **options)
    merits = [row["val_max_f"] - row["val_mae"] for row in log(tmp_path)]
    assert max(merits) > merits[0]
    np.testing.assert_equal(weights_of(best), tiny_model().get_weights())
    assert "by more than chance (2.000)" in capsys.readouterr().out


def test_a_lost_model_is_written_again_from_the_checkpoint(trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    (folder / "model.keras").unlink()
    best = train(DATA, folder, tiny_model(), **SMALL)  # The run knows its own recipe.
    with np.load(folder / "checkpoint.npz") as checkpoint:
        np.testing.assert_equal(weights_of(best)[0], checkpoint["arr_0"])
        assert json.loads(checkpoint["progress"].item())["best_epoch"] == 8


def test_a_folder_takes_one_run_at_a_time_and_a_kill_frees_it(tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(FileExistsError, match="Another run"):
        train(DATA, tmp_path, tiny_model(), **SMALL)
    killed = "import filelock, os\nwith filelock.FileLock('.lock'): os.kill(os.getpid(), 9)"
    done = run_python("-c", killed, cwd=tmp_path, check=False)
    with RunFolder(tmp_path).locked():
        assert done.returncode == -signal.SIGKILL


def test_a_log_that_is_open_elsewhere_costs_no_checkpoint(tmp_path, monkeypatch):
    replace = pathlib.Path.replace

    def as_on_windows(self, target):
        if target.name == "log.csv":
            raise PermissionError(13, "The file is being used by another process")
        return replace(self, target)

    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="log.csv.*Close it"):
        patch.setattr(pathlib.Path, "replace", as_on_windows)
        train(DATA, tmp_path, tiny_model(), epochs=2, **SMALL)
    train(DATA, tmp_path, tiny_model(), epochs=2, **SMALL)
    assert len(log(tmp_path)) == 3


def test_mixed_sizes_and_a_function_as_augmentation(tmp_path):
    seen = set()

    def noted(image, mask):
        seen.add(image.shape[0])
        return image, mask

    options = {"epochs": 1, "other_sizes": (16,), "augmentation": noted, **SMALL}
    assert keras_srnet.load_model(train(DATA, tmp_path, tiny_model(), **options)).image_size == 32
    assert seen == {16, 32}


@pytest.mark.parametrize(
    ("capability", "policy"),
    [
        ("6.1", "float32"),
        ("7.5", "mixed_float16"),
        ("9.0", "mixed_bfloat16"),
        ("12.0", "mixed_bfloat16"),
        ("gfx906", "float32"),
        ("gfx942", "mixed_bfloat16"),
        ("", "float32"),
    ],
)
def test_precision_follows_the_gpu(capability, policy):
    assert hardware.precision_for(capability) == policy

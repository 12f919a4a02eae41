"""Every set of weights in the zoo, held to its record."""

import json
import shutil

import numpy as np
import pytest
from helpers import ASTRONAUT, ROOT

import keras_srnet
from keras_srnet import Predictor
from srnet_runtime import zoo
from srnet_runtime.runners import LiteRTRunner, open_runner

SLOW = pytest.mark.slow
STORED = json.loads((ROOT / "tests/zoo_outputs.json").read_text())


@pytest.mark.parametrize("name", zoo.ZOO)
def test_gives_its_stored_output(name):
    model, record = keras_srnet.load_model(name), zoo.ZOO[name]
    mask = Predictor(model).mask(ASTRONAUT)
    np.testing.assert_allclose(mask.reshape(8, 64, 8, 64).mean((1, 3)), STORED[name], atol=2e-3)
    assert model.image_size == Predictor(name).image_size == record.image_size
    assert np.abs(Predictor(name).mask(ASTRONAUT) - mask).mean() < 2e-3
    assert Predictor(model).mask(np.full((60, 80, 3), 200, np.uint8)).max() < 0.1
    card = (zoo.DIRECTORY / f"{name}.md").read_text()
    assert all(f"{value:.3f}" in card for pair in record.scores.values() for value in pair)


def test_the_fast_tier_runs_on_litert_with_the_same_weights():
    runner = open_runner("srnet_dino.duts", 224)
    assert isinstance(runner, LiteRTRunner) and runner.size == (224, 224)
    fast, exact = (Predictor(m, 224) for m in ("srnet_dino.duts", keras_srnet.SRNet_Dino()))
    assert np.abs(fast.mask(ASTRONAUT) - exact.mask(ASTRONAUT)).mean() < 5e-3


def test_the_builders_take_the_zoos_weights():
    models = {
        "srnet_r50.duts": keras_srnet.SRNet_R(backbone="resnet50", weights="duts"),
        "srnet_v.duts": keras_srnet.SRNet_V(weights="duts"),
    }
    for name, model in models.items():
        np.testing.assert_equal(model.get_weights(), keras_srnet.load_model(name).get_weights())
        assert model.image_size == zoo.ZOO[name].image_size
    with pytest.raises(ValueError, match=r"srnet_r101 has no weights 'duts'.*srnet_r50\.duts"):
        keras_srnet.SRNet_R(weights="duts")


def test_a_damaged_file_is_refused(tmp_path, monkeypatch):
    copy = shutil.copy(zoo.DIRECTORY / "srnet_lite.duts.tflite", tmp_path)
    with open(copy, "ab") as file:
        file.write(b"\0")
    monkeypatch.setattr(zoo, "DIRECTORY", tmp_path)
    with pytest.raises(ValueError, match="hash"):
        Predictor("srnet_lite.duts")


@pytest.mark.parametrize("name", ["srnet_lite.duts", pytest.param("srnet_dino.duts", marks=SLOW)])
def test_scores_as_its_record_says(name, real_data):
    (result,) = keras_srnet.evaluation.evaluate([real_data / "SOD"], [name])
    expected = zoo.ZOO[name].scores["SOD"]
    assert tuple(result.scores.summary().values()) == pytest.approx(expected, abs=1e-3)

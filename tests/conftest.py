import os
from pathlib import Path

import helpers
import hypothesis
import keras
import pytest

import keras_srnet

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _seeded():
    """New layers get the same weights on every run, whichever tests came before."""
    # Not a seed that a fixture uses, or a model that failed to load would equal the saved one.
    keras.utils.set_random_seed(1901)


@pytest.fixture
def dataset_dir(tmp_path):
    return helpers.write_dataset(tmp_path / "data")


@pytest.fixture(scope="session")
def real_data():
    """The folder with DUTS-TR-400, SOD and SOD-published-maps."""
    if not os.environ.get("SRNET_TEST_DATA"):
        pytest.skip("SRNET_TEST_DATA is not set")
    return Path(os.environ["SRNET_TEST_DATA"])


@pytest.fixture(scope="session")
def predictor():
    return keras_srnet.Predictor("srnet_lite.duts")


@pytest.fixture(scope="session")
def red_predictor():
    return keras_srnet.Predictor(helpers.redness_model())


@pytest.fixture
def mixed_precision():
    keras.mixed_precision.set_global_policy("mixed_bfloat16")
    yield
    keras.mixed_precision.set_global_policy("float32")

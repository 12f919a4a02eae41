"""Model files: Keras's own, and the packed weights of the zoo."""

import contextlib
import dataclasses
import json
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import h5py
import keras
import numpy as np

from keras_srnet.files import PathLike, atomic_path
from keras_srnet.models.srnet import RECORD_KEY, SRNet


@dataclasses.dataclass(frozen=True)
class StoredWeights:
    """Weights on disk, and the record of the architecture and size that they were trained in."""

    record: dict
    assign: Callable[[SRNet], None]

    def load_into(self, model: SRNet) -> None:
        model.check_record(self.record)
        self.assign(model)
        model.image_size = self.record["image_size"]


@contextlib.contextmanager
def _reading(path: PathLike, kind: str) -> Iterator[None]:
    """Turns whatever a damaged or foreign file raises into one clear error."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"No such model file: {path}. Check the path.")
    try:
        yield
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise ValueError(
            f"{path} is not {kind}, or is truncated. Save or copy it again. ({cause})"
        ) from error


def load_keras_file(path: PathLike) -> keras.Model:
    """Loads a `.keras` file, uncompiled and in safe mode, so it cannot run code of its own."""
    with _reading(path, "a Keras model that loads in safe mode"):
        zipfile.ZipFile(path).close()  # Keras calls a file that is no archive "not found".
        return keras.saving.load_model(Path(path).resolve(), compile=False, safe_mode=True)


def read_keras_weights(path: PathLike) -> StoredWeights:
    """Opens a `.weights.h5` or `.keras` file that an SRNet saved."""
    with _reading(path, "an SRNet's weights file"), contextlib.ExitStack() as stack:
        source: PathLike | IO[bytes] = path
        if Path(path).suffix == ".keras":
            archive = stack.enter_context(zipfile.ZipFile(path))
            source = stack.enter_context(archive.open("model.weights.h5"))
        weights = stack.enter_context(h5py.File(source, "r"))
        record = json.loads(weights["vars"][RECORD_KEY][()].tobytes())
    return StoredWeights(record, lambda model: model.load_weights(path))


def save_packed(model: SRNet, path: PathLike) -> None:
    """Writes a model's weights in the zoo's format: an `.npz` with kernels in float16.

    Vectors stay in float32. They are few, and batch-norm variances underflow in float16.
    """
    arrays: dict = {}
    model.save_own_variables(arrays)
    for key, variable in _named_variables(model):
        arrays[key] = variable.numpy().astype("float16" if variable.ndim > 1 else "float32")
    with atomic_path(path, ".npz") as partial:
        np.savez_compressed(partial, **arrays)


def read_packed(path: PathLike) -> StoredWeights:
    """Opens a file that `save_packed` wrote."""
    with _reading(path, "a file of packed weights"), np.load(path) as archive:
        arrays = dict(archive)

    def assign(model: SRNet) -> None:
        for key, variable in _named_variables(model):
            variable.assign(arrays[key].astype("float32"))

    return StoredWeights(json.loads(arrays[RECORD_KEY].tobytes()), assign)


def _named_variables(model: SRNet) -> Iterator[tuple[str, keras.Variable]]:
    """Keys by layer name and position, since a variable's `path` depends on how it was built."""
    decoder = [layer for layer in model.layers if layer is not model.backbone]
    for layer in [*model.backbone.layers, *decoder]:
        for index, variable in enumerate(layer.weights):
            yield f"{layer.name}.{index}", variable

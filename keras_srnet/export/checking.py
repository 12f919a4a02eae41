"""What every export does: get a float32 model, and check the result against it."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

from keras_srnet.export import samples
from keras_srnet.keras_internals import all_layers
from keras_srnet.models import load_model
from keras_srnet.models.precision import with_policy
from srnet_runtime.files import PathLike
from srnet_runtime.runners import Runner

# The tolerance and the advice for an export that is not quantised.
EXACT, CONVERTS_WRONGLY = 0.005, "The model may use an operation that converts wrongly."
_LEVEL = 1 / 255  # A smaller difference does not show in an 8-bit mask.
# The least share of the pictures that an error is measured against. Drawn subjects cover more,
# so a model that sees little in them is not judged on its doubts. Users' subjects may be tiny.
_LEAST_DRAWN, _LEAST_PHOTOGRAPHED = 0.1, 0.002


@dataclasses.dataclass(frozen=True)
class ExportReport:
    """An export's size, and how it differs from the Keras model on the check's pictures.

    Attributes:
        path: The file or folder.
        size_bytes: Its size.
        mean_difference: Between the two's probabilities, over all pixels.
        max_difference: The same, for the worst pixel.
        mask_error: The share of the masks' area on which the two disagree: 0 if they are the
            same, and 1 if the export's are empty. None if the model finds no subject there.
    """

    path: Path
    size_bytes: int
    mean_difference: float
    max_difference: float
    mask_error: float | None

    def __str__(self) -> str:
        written = f"Wrote {self.path} ({self.size_bytes / 1e6:.1f} MB)."
        if self.mask_error is None:
            return (
                f"{written} The model finds no subject in the check's drawn pictures, and nor "
                "does the export. Compare the two on your own photos with `srnet evaluate`."
            )
        return (
            f"{written} Its masks differ from the Keras model's by {self.mask_error:.1%} of their "
            f"area (probabilities: mean {self.mean_difference:.1e}, max {self.max_difference:.1e})."
        )


def float32_model(model: PathLike | keras.Model) -> keras.Model:
    """The model to trace. Mixed precision and distributed variables do not convert."""
    if keras.backend.backend() != "tensorflow":
        raise ValueError(
            "Export needs TensorFlow. Save the model as a .keras file, and export that with "
            "KERAS_BACKEND=tensorflow."
        )
    loaded = load_model(model) if isinstance(model, str | os.PathLike) else model
    mixed = any(layer.compute_dtype != "float32" for layer in all_layers(loaded))
    distributed = loaded.distribute_strategy.num_replicas_in_sync > 1
    return with_policy(loaded, "float32") if mixed or distributed else loaded


def check_target(path: Path, suffix: str, overwrite: bool) -> None:
    """Refuses a file's path before the work: by its suffix, or because something is there."""
    if path.suffix != suffix or path.is_dir():
        raise ValueError(f"The path must be a file's, and end in {suffix}. Received: {path}")
    refuse_existing(path, overwrite)


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another path, or ask to overwrite it.")


def compare(
    model: keras.Model,
    exported: Runner,
    tolerance: float = EXACT,
    advice: str = CONVERTS_WRONGLY,
    photos: Sequence[np.ndarray] = (),
) -> tuple[float, float, float | None]:
    """The last three fields of an `ExportReport`, or an error if the export is not faithful.

    Args:
        model: The float32 Keras model.
        exported: The export.
        tolerance: The largest `mask_error` that passes.
        advice: What to tell the user if it does not.
        photos: The user's own pictures `(height, width, 3)`, to judge beside the drawn ones.
    """
    import tensorflow as tf

    forward = tf.function(lambda images: model(images, training=False), autograph=False)
    groups = [(samples.drawn_pictures(exported.size), _LEAST_DRAWN, "drawn pictures")]
    if photos:
        groups.append((np.stack(photos), _LEAST_PHOTOGRAPHED, "photos kept out of calibration"))
    differences, errors = [], []
    for pictures, least_area, name in groups:
        expected, found = (
            np.concatenate([run(picture[None]) for picture in pictures])
            for run in (forward, exported)
        )
        _require_probabilities(expected)
        if not np.isfinite(found).all():
            raise ValueError(
                f"The export was not written: on {name}, it gives NaN or infinity where the Keras "
                f"model does not. A model whose training diverged can overflow in it. {advice}"
            )
        error = _mask_error(found, expected, least_area)
        if not error <= tolerance:
            raise ValueError(
                f"The export was not written: on {len(pictures)} {name}, its masks differ from "
                f"the Keras model's by {error:.1%} of their area, and the limit is "
                f"{tolerance:.1%}. {advice}"
            )
        differences.append(np.abs(found - expected))
        if _mask_error(np.zeros_like(expected), expected, least_area) > 0.5:
            errors.append(error)  # Only here would a dead export have shown.
    difference = np.concatenate(differences)
    return float(difference.mean()), float(difference.max()), max(errors, default=None)


def _require_probabilities(output: np.ndarray) -> None:
    if output.shape[3:] not in ((), (1,)) or not (output.min() >= 0 and output.max() <= 1):
        raise ValueError(
            "The model must have finite weights, and give probabilities (batch, height, width, 1) "
            f"in 0..1. It gave shape {output.shape} with values in "
            f"{output.min():.3g}..{output.max():.3g}."
        )


def _mask_error(found: np.ndarray, expected: np.ndarray, least_area: float) -> float:
    """One minus the intersection over union, for soft masks."""
    visible = np.maximum(np.abs(found - expected) - _LEVEL, 0)
    return float(visible.mean() / max(np.maximum(found, expected).mean(), least_area))

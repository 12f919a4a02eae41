"""TFLite files for LiteRT, on phones and CPUs."""

import contextlib
import io
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import keras
import numpy as np

from keras_srnet.export import checking, hard_swish
from keras_srnet.export.checking import ExportReport
from keras_srnet.models.sizes import working_size
from srnet_runtime.files import PathLike, atomic_path
from srnet_runtime.images.listing import list_images
from srnet_runtime.images.photos import network_input
from srnet_runtime.runners import LiteRTRunner

# For each quantisation, the largest `mask_error` that passes, and the way out if it does not.
CHECKS: dict[str | None, tuple[float, str]] = {
    None: (checking.EXACT, checking.CONVERTS_WRONGLY),
    "float16": (0.03, "Export it without quantisation."),
    "dynamic": (0.1, 'Quantise to "float16" instead.'),
    "int8": (
        0.1,
        "Calibrate on more photos, with bright and dark ones among them, or quantise to "
        '"dynamic", which needs none and also suits transformers.',
    ),
}
SIGNATURE = "serving_default"
_CALIBRATION_PHOTOS, _CHECK_PHOTOS = 100, 12


def export_tflite(
    model: PathLike | keras.Model,
    path: PathLike,
    quantize: str | None = None,
    *,
    calibration: PathLike | None = None,
    image_size: int | None = None,
    overwrite: bool = False,
) -> ExportReport:
    """Writes a `.tflite` file of built-in operations, and checks it against the model.

    It maps `images`, float32 RGB in 0..255 of shape `(1, size, size, 3)`, to `saliency`,
    float32 probabilities `(1, size, size, 1)`, whatever the quantisation inside.

    Args:
        model: A Keras model, a zoo name or a `.keras` file.
        path: The file to write.
        quantize: None; `"float16"` for half-size weights; `"dynamic"` for integer weights,
            with activations rounded as they come; or `"int8"` for integer weights and activations.
        calibration: For int8, a folder of typical photos. Up to 100 of them calibrate, and one
            in five, up to 12, is kept out to check the result on.
        image_size: The input's side, if not the model's own.
        overwrite: Whether to replace an existing file.

    Example:

    ```python
    print(export_tflite("srnet_lite.duts", "lite.tflite", "int8", calibration="photos"))
    ```
    """
    path = Path(path)
    if quantize not in CHECKS:
        raise ValueError(f"`quantize` must be one of {list(CHECKS)}. Received: {quantize!r}")
    if (quantize == "int8") != (calibration is not None):
        raise ValueError("int8, and only int8, needs `calibration`: a folder of typical photos.")
    checking.check_target(path, ".tflite", overwrite)
    photos, kept_out = ([], []) if calibration is None else _split_photos(calibration)
    network = checking.float32_model(model)
    size = working_size(network, image_size)

    content = convert(network, {SIGNATURE: size}, quantize, photos)
    unseen = [batch[0] for batch in _batches(kept_out, size)]
    with atomic_path(path) as partial:
        partial.write_bytes(content)
        exported = LiteRTRunner(partial)
        differences = checking.compare(network, exported, *CHECKS[quantize], unseen)
        report = ExportReport(path, len(content), *differences)
        if quantize == "int8" and report.mask_error is None:
            raise ValueError(
                "The export was not written: the model finds no subject in the check's pictures, "
                "so a dead int8 file would pass. Calibrate on at least five photos in which it "
                'finds one, or quantise to "dynamic".'
            )
    return report


def convert(
    model: keras.Model,
    sizes: dict[str, tuple[int, int]],
    quantize: str | None,
    photos: Sequence[Path] = (),
) -> bytes:
    """An unchecked file with a signature for each named size. They share the weights."""
    import tensorflow as tf

    size = next(iter(sizes.values()))
    if quantize == "int8":
        model = hard_swish.for_int8(model, _batches(photos, size))
    module = tf.Module()
    module.weights = [variable.value for variable in model.variables]
    # Fully static: with a dynamic batch, dilation stays a SPACE_TO_BATCH_ND.
    serve = tf.function(lambda images: {"saliency": model(images, training=False)})
    signatures = {
        name: serve.get_concrete_function(tf.TensorSpec((1, *sides, 3), name="images"))
        for name, sides in sizes.items()
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        tf.saved_model.save(module, folder, signatures)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if quantize is not None:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        if quantize == "float16":
            converter.target_spec.supported_types = [tf.float16]
        elif quantize == "int8":
            converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
            converter.representative_dataset = lambda: ([x] for x in _batches(photos, size))
        return converter.convert()


def _split_photos(folder: PathLike) -> tuple[list[Path], list[Path]]:
    """The photos to calibrate on, and others to check on."""
    photos = list_images(folder)
    if not photos:
        raise ValueError(f"No photos in {folder}. Calibration needs a few typical ones.")
    kept_out = _spread(photos, min(len(photos) // 5, _CHECK_PHOTOS))
    rest = [photo for photo in photos if photo not in kept_out]
    return _spread(rest, min(len(rest), _CALIBRATION_PHOTOS)), kept_out


def _spread(photos: list[Path], count: int) -> list[Path]:
    return [photos[index * len(photos) // count] for index in range(count)]


def _batches(photos: Sequence[Path], size: tuple[int, int]) -> Iterator[np.ndarray]:
    for photo in photos:
        yield network_input(photo, size)

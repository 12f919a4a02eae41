"""The trained weights that come with the package: one record for each set."""

import dataclasses
import hashlib
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
# An installed package holds the folder. In a checkout it stands beside the package.
DIRECTORY = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"
DEFAULT_MODEL = "srnet_lite.duts"


@dataclasses.dataclass(frozen=True)
class ZooRecord:
    """One set of weights.

    Attributes:
        description: The architecture and the data, in a line.
        image_size: The size that it works at.
        licence: The terms of the weights. The model card has the details.
        sha256: The hash of each of its files, by suffix.
        scores: `(max F, MAE)` by dataset, from `srnet evaluate`.
    """

    description: str
    image_size: int
    licence: str
    sha256: dict[str, str]
    scores: dict[str, tuple[float, float]]


ZOO = {
    "srnet_lite.duts": ZooRecord(
        description="SRNet_Lite (MobileNetV2) trained on DUTS-TR",
        image_size=160,
        licence="Apache-2.0, but DUTS states no licence for its photos: see the card",
        sha256={
            ".npz": "652db95a267ef5cd784a0b11d460e2f54c2da7711964e9610fc32a60a8cdfa36",
            ".tflite": "7e122a3766dfbf9c8dcc84b9c82a511fa8526451d78c563227e5d472c7d7d37d",
        },
        scores={},
    ),
}


def list_models() -> list[str]:
    """The names that `load_model` and `Predictor` take, as `architecture.data`."""
    return list(ZOO)


def verified_path(name: str, suffix: str) -> Path:
    """The path of a zoo file, once its hash has been checked."""
    path = DIRECTORY / f"{name}{suffix}"
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing. Reinstall keras_srnet.")
    if hashlib.sha256(path.read_bytes()).hexdigest() != ZOO[name].sha256[suffix]:
        raise ValueError(f"{path} is damaged: its hash is wrong. Reinstall keras_srnet.")
    return path

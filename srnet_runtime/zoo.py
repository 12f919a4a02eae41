"""The trained weights that come with the package: one record for each set."""

import dataclasses
import hashlib
from pathlib import Path

_PACKAGE = Path(__file__).parent
# An installed package holds the folder. In a checkout it stands beside the package.
DIRECTORY = _PACKAGE / "weights" if (_PACKAGE / "weights").is_dir() else _PACKAGE.parent / "weights"
DEFAULT_MODEL = "srnet_dino.duts"
DEFAULT_START = "srnet_lite.duts"  # Of training, which it makes quick on a CPU.
_DUTS_TERMS = "Apache-2.0, but DUTS states no licence for its photos: see the card"


@dataclasses.dataclass(frozen=True)
class ZooRecord:
    """One set of weights.

    Attributes:
        description: The architecture and the data, in a line.
        image_size: The size that it works at.
        licence: The terms of the weights. The model card has the details.
        sha256: The hash of each of its files, by suffix.
        scores: `(max F, MAE)` by dataset, from `srnet evaluate`.
        litert_sizes: The sizes that its `.tflite` file runs at, if it has one.
    """

    description: str
    image_size: int
    licence: str
    sha256: dict[str, str]
    scores: dict[str, tuple[float, float]]
    litert_sizes: tuple[int, ...] = ()


ZOO = {
    "srnet_dino.duts": ZooRecord(
        description="SRNet_Dino (DINOv2-small) trained on DUTS-TR and drawn pictures",
        image_size=392,
        licence=_DUTS_TERMS,
        sha256={
            ".npz": "205d270cd5c82022e03d58482d0fa5876e2fa1d2ace2e56960029c0139f59530",
            ".tflite": "2760b5752ed19781360edd2454228dc0f3154831b9ac985c913637410d232d4a",
        },
        scores={"ECSSD": (0.9599, 0.0274), "SOD": (0.8964, 0.0813)},
        litert_sizes=(392, 224),
    ),
    "srnet_lite.duts": ZooRecord(
        description="SRNet_Lite (MobileNetV3) trained on DUTS-TR and drawn pictures",
        image_size=320,
        licence=_DUTS_TERMS,
        sha256={
            ".npz": "c07a36178ac74b234d2bd3d76ef1c1e28303897af54df063ae6ddbbb0b2322d0",
            ".tflite": "30b6b1f89678231a3602e6e1b9d4aa14c8111bc8a2848507af59e24fbe151568",
        },
        scores={"ECSSD": (0.9376, 0.0367), "SOD": (0.8691, 0.0886)},
        litert_sizes=(320,),
    ),
    "srnet_r50.duts": ZooRecord(
        description="SRNet_R (ResNet-50) trained on DUTS-TR",
        image_size=320,
        licence=_DUTS_TERMS,
        sha256={".npz": "9f4e2f6d30e3550f8cb673144e6374efa2fc42aec3416e237c30b35ec0c2464f"},
        scores={"ECSSD": (0.94192, 0.03771), "SOD": (0.87548, 0.09445)},
    ),
    "srnet_v.duts": ZooRecord(
        description="SRNet_V (VGG16) trained on DUTS-TR",
        image_size=224,
        licence=_DUTS_TERMS,
        sha256={".npz": "a3f02f49ff855b0e623ac1cbe6f948f9b0dccfebdaf15dd2ad567d56e9c7cd52"},
        scores={"ECSSD": (0.9246, 0.046), "SOD": (0.8341, 0.1088)},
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

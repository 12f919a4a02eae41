"""The functions that build SRNet's configurations, with their weights."""

import os
from collections.abc import Sequence
from typing import Any

from keras_srnet.backend import Shape
from keras_srnet.models import model_files, packing
from keras_srnet.models.architectures import ABLATIONS, ARCHITECTURES, spread_units
from keras_srnet.models.srnet import SRNet
from srnet_runtime import zoo
from srnet_runtime.files import PathLike


def SRNet_R(
    *, backbone: str = "resnet101", weights: PathLike | None = "imagenet", **options: Any
) -> SRNet:
    """SRNet on ResNet, the paper's most accurate model.

    Args:
        backbone: `"resnet101"`, as in the paper, or `"resnet50"`.
        weights: `None`, `"imagenet"` (the backbone only), `"duts"` (the zoo's, for
            ResNet-50) or the path of a `.weights.h5` or `.keras` file.
        **options: See `build_model`.

    Example:

    ```python
    model = SRNet_R(backbone="resnet50", weights="duts")
    ```
    """
    architecture = _on_backbone(backbone, "srnet_r101", "srnet_r50")
    return build_model(architecture, weights=weights, **options)


def SRNet_V(*, weights: PathLike | None = "imagenet", **options: Any) -> SRNet:
    """SRNet on VGG16, with the paper's 13 SR-units.

    Args:
        weights: As for `SRNet_R`. `"duts"` works at 224 px.
        **options: See `build_model`.

    Example:

    ```python
    model = SRNet_V(weights="duts")
    ```
    """
    return build_model("srnet_v", weights=weights, **options)


def SRNet_Lite(*, weights: PathLike | None = "duts", **options: Any) -> SRNet:
    """A narrow SRNet on MobileNetV3, made for CPUs and phones, and pretrained by default.

    Args:
        weights: As for `SRNet_R`. `backbone_weights` takes the place of the default.
        **options: See `build_model`.

    Example:

    ```python
    saliency = SRNet_Lite().predict(images)
    ```
    """
    if weights == "duts" and options.get("backbone_weights") is not None:
        weights = None
    return build_model("srnet_lite", weights=weights, **options)


def SRNet_Dino(
    *, backbone: str = "dinov2_small", weights: PathLike | None = "duts", **options: Any
) -> SRNet:
    """SRNet on DINOv2: the most accurate model, and pretrained by default.

    Args:
        backbone: `"dinov2_small"`, or `"dinov2_base"`, which has no weights in the zoo.
        weights: As for `SRNet_R`. `"imagenet"` stands for DINOv2's own pretraining.
            `backbone_weights` takes the place of the default.
        **options: See `build_model`.

    Example:

    ```python
    saliency = SRNet_Dino().predict(images)
    ```
    """
    architecture = _on_backbone(backbone, "srnet_dino", "srnet_dino_base")
    if weights == "duts" and options.get("backbone_weights") is not None:
        weights = None
    return build_model(architecture, weights=weights, **options)


def build_model(
    architecture: str,
    *,
    weights: PathLike | None = "imagenet",
    backbone_weights: PathLike | None = None,
    input_shape: Shape = (None, None, 3),
    image_size: int | None = None,
    ablation: str | None = None,
    reasoning_units: Sequence[int] | int | None = None,
    name: str | None = None,
) -> SRNet:
    """Builds an SRNet by the name of its architecture.

    Args:
        architecture: A key of `ARCHITECTURES`.
        weights: `None`, `"imagenet"`, `"duts"` or a path.
        backbone_weights: A checkpoint for the backbone, in place of `"imagenet"`:
            `"hf://<owner>/<name>"` or a safetensors path. For the convolutional ones it is timm's.
        input_shape: `(height, width, 3)`. The default takes any size.
        image_size: The side that photos are resized to. Defaults to a fixed, square
            `input_shape`'s, then to the size stored with `weights`, then to 320 (392 on DINOv2).
        ablation: One of the paper's reduced models: `"bps"` (backbone only), `"hfs"` (plus
            fusion) or `"bfr"` (plus reasoning without dilation).
        reasoning_units: SR-units in each of the three stages, or a total to spread over them.
        name: The model's name.
    """
    if architecture not in ARCHITECTURES:
        raise ValueError(
            f"Unknown architecture {architecture!r}. Choose from: {', '.join(ARCHITECTURES)}."
        )
    if len(input_shape) != 3 or input_shape[2] != 3:
        raise ValueError(
            f"`input_shape` must be (height, width, 3). Received: input_shape={input_shape}"
        )
    stored = _stored_weights(architecture, weights)
    if stored is not None and backbone_weights is not None:
        raise ValueError(
            "`weights` already holds the backbone's, so `backbone_weights` must be None. "
            f"Received: weights={weights!r}, backbone_weights={backbone_weights!r}"
        )
    backbone, arguments = ARCHITECTURES[architecture]
    if stored is not None:
        # Weights of another backbone get this one's default variant, and are refused below.
        label = str(stored.record["backbone_variant"])
        start, variant = None, label.partition(f"{backbone.name}/")[2] or backbone.variant_for(None)
        if reasoning_units == sum(stored.record["reasoning_units"]):
            reasoning_units = stored.record["reasoning_units"]
    else:
        source = weights if backbone_weights is None else backbone_weights
        start = None if source is None else os.fspath(source)
        variant = backbone.variant_for(start)

    model = SRNet(
        backbone.build(variant, input_shape, start),
        pretrained=start is not None,
        backbone_variant=f"{backbone.name}/{variant}",
        name=name or architecture,
        **{**arguments, **_study_arguments(ablation, reasoning_units)},
    )
    if stored is not None:
        stored.load_into(model)
    if image_size is not None:
        model.image_size = image_size
    elif input_shape[0] is not None and input_shape[0] == input_shape[1]:
        model.image_size = input_shape[0]
    return model


def _on_backbone(backbone: str, *architectures: str) -> str:
    by_backbone = {ARCHITECTURES[name][0].name: name for name in architectures}
    if backbone not in by_backbone:
        raise ValueError(
            f"`backbone` must be one of {list(by_backbone)}. Received: backbone={backbone!r}"
        )
    return by_backbone[backbone]


def _stored_weights(
    architecture: str, weights: PathLike | None
) -> model_files.StoredWeights | None:
    if weights is None or weights == "imagenet":
        return None
    if (name := f"{architecture}.{weights}") in zoo.ZOO:
        return packing.read_packed(zoo.verified_path(name, ".npz"))
    if os.fspath(weights).endswith((".weights.h5", ".keras")):
        return model_files.read_keras_weights(weights)
    trained = [name.split(".")[1] for name in zoo.ZOO if name.startswith(f"{architecture}.")]
    choices = ", ".join(repr(choice) for choice in (None, "imagenet", *trained))
    raise ValueError(
        f"{architecture} has no weights {weights!r}. Choose from {choices} or the path of a "
        f".weights.h5 or .keras file. The zoo holds: {', '.join(zoo.ZOO)}."
    )


def _study_arguments(ablation: str | None, units: Sequence[int] | int | None) -> dict[str, Any]:
    if ablation is not None and ablation not in ABLATIONS:
        raise ValueError(
            f"`ablation` must be None or one of {list(ABLATIONS)}. Received: ablation={ablation!r}"
        )
    arguments = {} if ablation is None else ABLATIONS[ablation]
    if units is None:
        return arguments
    if isinstance(units, int):
        units = spread_units(units)
    if "reasoning_units" in arguments or min(units) < 0:
        raise ValueError(
            "`reasoning_units` must not be negative, and needs a model with reasoning. "
            f"Received: reasoning_units={units}, ablation={ablation!r}"
        )
    return {**arguments, "reasoning_units": units}

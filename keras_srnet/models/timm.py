"""Loading timm's ImageNet checkpoints onto keras.applications graphs."""

import re
from pathlib import Path
from typing import Any

import keras
import numpy as np

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)

# Inverted residual blocks per stage. Keras numbers them straight through, timm by stage.
_MOBILENET_STAGES = (1, 2, 3, 4, 2, 3)
_MOBILENET_PARTS = {
    "expand": "conv_pw",
    "expand_bn": "bn1",
    "depthwise": "conv_dw",
    "depthwise_bn": "bn2",
    "squeeze_excite_conv": "se.conv_reduce",
    "squeeze_excite_conv_1": "se.conv_expand",
    "project": "conv_pwl",
    "project_bn": "bn3",
}
_MOBILENET_FIRST_BLOCK = {
    "depthwise": "conv_dw",
    "depthwise_bn": "bn1",
    "project": "conv_pw",
    "project_bn": "bn2",
}
# Where each VGG16 block starts in timm's `features`, in which ReLUs and pools count too.
_VGG_BLOCK_STARTS = (0, 5, 10, 17, 24)


def layer_changes(layer: keras.Layer, model: keras.Model) -> dict[str, Any]:
    """The config entries that make a layer of a keras.applications `model` act as timm's."""
    if isinstance(layer, keras.layers.BatchNormalization):
        return {"epsilon": 1e-5}
    if layer.name == "conv":  # MobileNet's stem, which gets a padding layer.
        return {"padding": "valid"}
    if isinstance(layer, keras.layers.ZeroPadding2D):
        return {"padding": layer.padding[0][1]}
    match = re.fullmatch(r"(conv\d_block1)_([12])_conv", layer.name)
    if match and model.get_layer(f"{match[1]}_1_conv").strides == (2, 2):
        return {"strides": 1} if match[2] == "1" else {"strides": 2, "padding": "valid"}
    return {}


def needs_padding(layer: keras.Layer) -> bool:
    """Whether `layer_changes` made this a strided 3×3 convolution that nothing pads yet.

    Keras's "same" pads such a convolution on one side, and timm pads it on both.
    """
    return (
        isinstance(layer, keras.layers.Conv2D)
        and layer.kernel_size == (3, 3)
        and layer.strides == (2, 2)
    )


def read_checkpoint(source: str) -> dict[str, np.ndarray]:
    """Reads `"hf://timm/<name>"` or the path of a safetensors file."""
    try:
        import huggingface_hub
        import safetensors.numpy
    except ImportError as error:
        raise ImportError(
            "timm's weights need the `timm` extra: pip install huggingface_hub safetensors"
        ) from error
    path = source
    if source.startswith("hf://"):
        try:
            path = huggingface_hub.hf_hub_download(source[len("hf://") :], "model.safetensors")
        except (OSError, ValueError) as error:
            raise ConnectionError(
                f"Cannot download {source} from huggingface.co ({type(error).__name__}). Check "
                "the name and the network, or pass the path of its model.safetensors."
            ) from error
    elif not Path(source).is_file():
        raise FileNotFoundError(
            f'No such file: {source}. Backbone weights are a safetensors path or "hf://timm/...".'
        )
    try:
        return safetensors.numpy.load_file(path)
    except safetensors.SafetensorError as error:
        raise ValueError(f"{source} is not a whole safetensors file ({error}).") from error


def assign(backbone: keras.Model, tensors: dict[str, np.ndarray], source: str) -> None:
    """Sets the weights of a backbone of the timm variant from a checkpoint's tensors."""
    if backbone.name == "resnet50" and "layer3.6.conv1.weight" in tensors:
        raise ValueError(f"{source} is a deeper ResNet than resnet50. Choose its own backbone.")
    for layer in backbone.layers:
        if not layer.weights or layer.name in ("conv6", "conv7"):
            continue
        prefix = _timm_name(backbone.name, layer.name)
        try:
            layer.set_weights(_layer_values(layer, tensors, prefix))
        except (KeyError, ValueError) as error:
            raise ValueError(
                f"{source} is not a timm checkpoint of {backbone.name}: "
                f"`{prefix}` is missing or has another shape."
            ) from error


def _layer_values(
    layer: keras.Layer, tensors: dict[str, np.ndarray], prefix: str
) -> list[np.ndarray]:
    if isinstance(layer, keras.layers.BatchNormalization):
        parts = ("weight", "bias", "running_mean", "running_var")
        return [tensors[f"{prefix}.{part}"] for part in parts]
    depthwise = isinstance(layer, keras.layers.DepthwiseConv2D)
    kernel = tensors[f"{prefix}.weight"].transpose((2, 3, 0, 1) if depthwise else (2, 3, 1, 0))
    kernel = np.ascontiguousarray(kernel)
    if not layer.use_bias:
        return [kernel]
    # Keras's ResNet has biases before its batch norms, and timm's has none.
    return [kernel, tensors.get(f"{prefix}.bias", np.zeros(layer.bias.shape, "float32"))]


def _timm_name(backbone: str, layer: str) -> str:
    numbers = [int(number) for number in re.findall(r"\d+", layer)]
    if backbone == "vgg16":
        return f"features.{_VGG_BLOCK_STARTS[numbers[0] - 1] + 2 * (numbers[1] - 1)}"
    if backbone.startswith("resnet"):
        kind = layer.rsplit("_", 1)[1]
        if len(numbers) == 1:
            return f"{kind}1"
        stage, block, part = numbers
        inner = f"{kind}{part}" if part else f"downsample.{int(kind == 'bn')}"
        return f"layer{stage - 1}.{block - 1}.{inner}"
    match = re.fullmatch(r"expanded_conv_(?:(\d+)_)?(.+)", layer)
    if match is None:
        return "bn1" if "bn" in layer else "conv_stem"
    if match[1] is None:
        return f"blocks.0.0.{_MOBILENET_FIRST_BLOCK[match[2]]}"
    stages = enumerate(_MOBILENET_STAGES)
    blocks = [f"{stage}.{block}" for stage, count in stages for block in range(count)]
    return f"blocks.{blocks[int(match[1])]}.{_MOBILENET_PARTS[match[2]]}"

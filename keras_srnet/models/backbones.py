"""keras.applications networks as feature pyramids that take RGB in 0..255."""

import dataclasses
import itertools
import re
import warnings
from typing import Any

import keras
import numpy as np

from keras_srnet.backend import Shape, Tensor
from keras_srnet.layers import FusedBatchNormalization
from keras_srnet.models import timm


@dataclasses.dataclass(frozen=True)
class BackboneSpec:
    """How one keras.applications network becomes a backbone.

    Attributes:
        application: Its name in `keras.applications`.
        taps: The layers whose outputs are the pyramid, fine to coarse.
        caffe: Whether Keras's weights take mean-subtracted BGR, or else RGB in -1..1.
        timm_id: A timm checkpoint that fits it.
        options: Further arguments to the application.
    """

    application: str
    taps: tuple[str, ...]
    caffe: bool
    timm_id: str
    options: dict[str, Any] = dataclasses.field(default_factory=dict)


def _resnet_taps(conv4_blocks: int) -> tuple[str, ...]:
    stages = zip((2, 3, 4, 5), (3, 4, conv4_blocks, 3), strict=True)
    return ("conv1_relu", *(f"conv{stage}_block{last}_out" for stage, last in stages))


BACKBONES = {
    "resnet50": BackboneSpec("ResNet50", _resnet_taps(6), True, "resnet50.a1_in1k"),
    "resnet101": BackboneSpec("ResNet101", _resnet_taps(23), True, "resnet101.a1_in1k"),
    "vgg16": BackboneSpec(
        "VGG16",
        ("block2_conv2", "block3_conv3", "block4_conv3", "block5_conv3"),
        True,
        "vgg16.tv_in1k",
    ),
    "mobilenet_v3_large": BackboneSpec(
        "MobileNetV3Large",
        tuple(f"expanded_conv_{block}_add" for block in (2, 5, 11, 14)),
        False,
        "mobilenetv3_large_100.ra_in1k",
        {"include_preprocessing": False},
    ),
}


def build_backbone(
    name: str, variant: str, input_shape: Shape = (None, None, 3), weights: str | None = None
) -> keras.Model:
    """Builds a model from RGB in 0..255 to a list of feature maps, fine to coarse.

    Args:
        name: A key of `BACKBONES`.
        variant: Whose weights the graph is for: `"keras"` or `"timm"`. They differ in
            normalisation, padding, batch-norm epsilon and the place of ResNet's stride.
        input_shape: Without the batch axis.
        weights: `None`; `"imagenet"` for the Keras variant; or `"hf://timm/..."` or a
            safetensors path for timm's.
    """
    spec = BACKBONES[name]
    tensors = timm.read_checkpoint(weights) if weights and variant == "timm" else None
    stock = _application(spec, pretrained=weights is not None and variant == "keras")
    trunk = keras.Model(stock.input, [stock.get_layer(tap).output for tap in spec.taps])

    # MobileNetV3's activations have no names, so Keras numbers them anew in each build.
    names = {
        layer.name: f"{before.name}_activation"
        for before, layer in itertools.pairwise(trunk.layers)
        if re.fullmatch(r"(re_lu|activation)(_\d+)?", layer.name)
    }

    def clone(layer: keras.Layer) -> keras.Layer:
        config = {**layer.get_config(), "name": names.get(layer.name, layer.name)}
        if variant == "timm":
            config.update(timm.layer_changes(layer, stock))
        if name == "vgg16":
            config.update(_vgg_changes(layer.name))
        if isinstance(layer, keras.layers.BatchNormalization):
            return FusedBatchNormalization(epsilon=config["epsilon"], name=layer.name)
        return type(layer).from_config(config)

    images = keras.Input(input_shape, name="images")
    scale, offset = _normalisation(spec, variant)
    rescale = keras.layers.Rescaling(scale, offset, dtype="float32", name="normalisation")
    stem = trunk.layers[1].name
    gates: list[Tensor] = []

    def call(layer: keras.Layer, *args: Tensor, **kwargs: Any) -> Tensor:
        if layer.name == stem:
            args = (rescale(args[0]),)
        if variant == "timm" and timm.needs_padding(layer):
            args = (keras.layers.ZeroPadding2D(1, name=f"{layer.name}_pad")(args[0]),)
        if layer.name.endswith("squeeze_excite_mul"):
            args = ([args[0][0], gates.pop()],)
        outputs = layer(*args, **kwargs)
        if layer.name.endswith("squeeze_excite_conv_1"):
            # Keras spells this out in bare operations, which a file would name by private paths.
            gate = keras.layers.Activation("hard_sigmoid", name=f"{layer.name}_gate")
            gates.append(gate(outputs))
        return outputs

    features = keras.models.clone_model(
        trunk, input_tensors=images, clone_function=clone, call_function=call
    ).outputs
    if name == "vgg16":
        features = [*features, _vgg_top(features[-1])]
    backbone = keras.Model(images, features, name=name)
    if tensors is not None:
        timm.assign(backbone, tensors, str(weights))
    elif weights is not None:
        _copy_weights(trunk, backbone, spec)
    return backbone


def is_hard_swish(layer: keras.Layer) -> bool:
    """Whether a layer is MobileNetV3's activation, for which training and int8 have own forms."""
    plain = type(layer) is keras.layers.Activation
    return plain and layer.activation is keras.activations.hard_swish


def _application(spec: BackboneSpec, pretrained: bool) -> keras.Model:
    if keras.config.image_data_format() != "channels_last":
        raise ValueError(
            "SRNet works on channels-last images. "
            'Call `keras.config.set_image_data_format("channels_last")`.'
        )
    build = getattr(keras.applications, spec.application)
    weights = "imagenet" if pretrained else None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="`input_shape` is undefined")
        try:
            return build(include_top=False, weights=weights, **spec.options)
        except Exception as error:
            # Keras reports a failed download as a bare `Exception`.
            if not str(error).startswith("URL fetch failure"):
                raise
            raise ConnectionError(
                f"Cannot download Keras's ImageNet weights ({error}). Check the network, or "
                f'use timm\'s: backbone_weights="hf://timm/{spec.timm_id}" (--backbone-weights).'
            ) from error


def _normalisation(spec: BackboneSpec, variant: str) -> tuple[Any, Any]:
    """The scale and offset that take RGB in 0..255 to what the weights expect."""
    if variant == "timm":
        mean, std = np.array(timm.MEAN), np.array(timm.STD)
        return (1 / (255 * std)).tolist(), (-mean / std).tolist()
    return (1.0, [-123.68, -116.779, -103.939]) if spec.caffe else (1 / 127.5, -1.0)


def _copy_weights(source: keras.Model, target: keras.Model, spec: BackboneSpec) -> None:
    layers = [layer for layer in source.layers if layer.weights]
    for layer in layers:
        values = layer.get_weights()
        if spec.caffe and layer is layers[0]:
            # Reversing the first kernel spares every picture the swap to BGR.
            values[0] = values[0][:, :, ::-1].copy()
        target.get_layer(layer.name).set_weights(values)


def _vgg_changes(layer_name: str) -> dict[str, Any]:
    """Holds VGG16 at stride 8. Dilation keeps conv5's pretrained receptive field."""
    if layer_name == "block4_pool":
        return {"strides": 1, "padding": "same"}
    if layer_name.endswith("_pool"):
        return {"padding": "same"}
    return {"dilation_rate": 2} if layer_name.startswith("block5_conv") else {}


def _vgg_top(x: Tensor) -> Tensor:
    """The two convolutions that stand in for VGG16's dense layers."""
    shared = {"padding": "same", "activation": "relu", "kernel_initializer": "he_normal"}
    x = keras.layers.Conv2D(1024, 3, dilation_rate=8, name="conv6", **shared)(x)
    return keras.layers.Conv2D(1024, 1, name="conv7", **shared)(x)

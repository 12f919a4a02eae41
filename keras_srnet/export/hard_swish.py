"""Hard-swish, MobileNetV3's activation, in a form that suits int8."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_srnet.backend import Tensor
from keras_srnet.models.backbones import is_hard_swish
from keras_srnet.models.srnet import SRNet

# How many standard deviations from its mean a channel of the stem is expected to reach.
_REACH = 8


def for_int8(model: keras.Model) -> keras.Model:
    """An SRNet's twin that computes the same, and quantises better. Other models are left alone.

    XNNPACK has no int8 HARD_SWISH, so each is spelt out in operations that it has. The stem's
    channels also differ thirtyfold in range, and under one int8 scale the finest would be lost.
    """
    if not isinstance(model, SRNet) or not any(map(is_hard_swish, model.backbone.layers)):
        return model
    chains: dict[int, tuple[Tensor, list[keras.Layer], Tensor]] = {}

    def call(layer: keras.Layer, *args: Tensor, **kwargs: Any) -> Tensor:
        if not args:
            return layer(**kwargs)
        # The layers from the last convolution to this one, and what that convolution was given.
        inputs, chain, _ = chains.get(id(args[0]), (None, [], None))
        if type(layer) is keras.layers.Conv2D:
            inputs, chain = args[0], []
        chain = [*chain, layer]
        if is_hard_swish(layer):
            outputs = keras.layers.Lambda(_hard_swish)(args[0])
        elif _is_stem(chain) and inputs.shape[-1] == 3:
            stem = _evened_stem(chain[0], chain[1], layer)
            outputs = keras.layers.Lambda(stem, name=layer.name)(inputs)
        else:
            outputs = layer(*args, **kwargs)
        chains[id(outputs)] = inputs, chain, outputs  # Holding a tensor keeps its id unique.
        return outputs

    backbone = keras.models.clone_model(
        model.backbone, clone_function=lambda layer: layer, call_function=call
    )
    uncompiled = keras.Model(model.input, model.output)  # A clone would look its loss up by name.
    return keras.models.clone_model(
        uncompiled, clone_function=lambda layer: backbone if layer is model.backbone else layer
    )


def _is_stem(chain: list[keras.Layer]) -> bool:
    """Whether these are a convolution, batch norm, hard-swish and a depthwise convolution."""
    if len(chain) != 4:
        return False
    conv, norm, activation, depthwise = chain
    return (
        type(conv) is keras.layers.Conv2D
        and isinstance(norm, keras.layers.BatchNormalization)
        and is_hard_swish(activation)
        and type(depthwise) is keras.layers.DepthwiseConv2D
        and [len(layer.weights) for layer in chain] == [1, 4, 0, 1]
        and conv.activation is depthwise.activation is keras.activations.linear
    )


def _hard_swish(x: Tensor) -> Tensor:
    # The plain formula would be fused back into a HARD_SWISH. Also, calibration widens the range
    # of a product's first factor to cover the product's, so that must be the wide one.
    return (x * 2) * (ops.relu6(x + 3) / 12)


def _evened_stem(
    conv: keras.Layer, norm: keras.Layer, depthwise: keras.Layer
) -> Callable[[Tensor], Tensor]:
    """The stem, with each channel scaled to one range until the depthwise kernel scales it back.

    Hard-swish is `x * relu6(x + 3) / 6`. Only the first factor can be scaled, so each factor
    has its own convolution.
    """
    gamma, beta, mean, variance = norm.get_weights()
    gain = gamma / np.sqrt(variance + norm.epsilon)
    kernel, bias = conv.kernel.numpy() * gain, beta - mean * gain
    reach = np.abs(beta) + _REACH * np.abs(gamma) + norm.epsilon
    restoring = depthwise.kernel.numpy() * reach[:, None]

    def stem(images: Tensor) -> Tensor:
        evened = ops.conv(images, kernel / reach, **_layout(conv)) + bias / reach
        gate = ops.relu6(ops.conv(images, kernel, **_layout(conv)) + (bias + 3)) / 6
        return ops.depthwise_conv(evened * gate, restoring, **_layout(depthwise))

    return stem


def _layout(conv: keras.Layer) -> dict[str, Any]:
    return {key: getattr(conv, key) for key in ("strides", "padding", "dilation_rate")}

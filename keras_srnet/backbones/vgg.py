"""VGG16, the backbone of the paper's SRNet-V."""

import re
from typing import Any

import keras

from keras_srnet.backbones import normalisation
from keras_srnet.backbones.checkpoints import Checkpoint
from keras_srnet.backbones.ported import Ported
from keras_srnet.backend import Tensor

# Where each block starts in timm's `features`, in which ReLUs and pools count too.
_BLOCK_STARTS = (0, 5, 10, 17, 24)
WIDE_CONV = "conv6"


class VGG(Ported):
    """Maps at strides 2, 4, 8, 8 and 8."""

    keras_normalisation = normalisation.CAFFE

    def changes(self, layer: keras.Layer, variant: str) -> dict[str, Any]:
        """Holds the stride at 8. Dilation keeps conv5's pretrained receptive field."""
        if layer.name == "block4_pool":
            return {"strides": 1, "padding": "same"}
        if layer.name.endswith("_pool"):
            return {"padding": "same"}
        return {"dilation_rate": 2} if layer.name.startswith("block5_conv") else {}

    def pyramid(self, taps: list[Tensor]) -> list[Tensor]:
        """Adds the two convolutions that stand in for the dense layers."""
        shared = {"padding": "same", "activation": "relu", "kernel_initializer": "he_normal"}
        x = keras.layers.Conv2D(1024, 3, dilation_rate=8, name=WIDE_CONV, **shared)(taps[-1])
        return [*taps, keras.layers.Conv2D(1024, 1, name="conv7", **shared)(x)]

    def timm_name(self, layer: str) -> str | None:
        match = re.fullmatch(r"block(\d)_conv(\d)", layer)
        if match is None:
            return None
        return f"features.{_BLOCK_STARTS[int(match[1]) - 1] + 2 * (int(match[2]) - 1)}"


VGG16 = VGG(
    "vgg16",
    Checkpoint("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
    application="VGG16",
    taps=("block2_conv2", "block3_conv3", "block4_conv3", "block5_conv3"),
)

"""From features to probabilities."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_srnet.backend import Shape, Tensor
from keras_srnet.layers.resize import resize_like


@keras.saving.register_keras_serializable(package="keras_srnet")
class SaliencyHead(keras.layers.Layer):
    """Turns `[features, images]` into probabilities at the images' size.

    A linear 1×1 convolution gives logits, which are resized bilinearly and pass a sigmoid
    (the paper's two-way softmax). Resizing logits keeps edges sharper than resizing
    probabilities. The layer computes in float32 under any global policy.

    Example:

    >>> SaliencyHead()([np.ones((1, 20, 15, 32)), np.ones((1, 80, 60, 3))]).shape
    (1, 80, 60, 1)
    """

    def __init__(self, dtype: Any = "float32", **kwargs: Any) -> None:
        super().__init__(dtype=dtype, **kwargs)
        self.logits = keras.layers.Conv2D(
            1, 1, data_format="channels_last", dtype=self.dtype_policy, name="logits"
        )

    def build(self, input_shape: Sequence[Shape]) -> None:
        self.logits.build(input_shape[0])

    def call(self, inputs: Sequence[Tensor]) -> Tensor:
        features, images = inputs
        return ops.sigmoid(resize_like(self.logits(features), images))

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (*input_shape[1][:3], 1)

"""Whole-picture context for a feature map."""

from typing import Any

import keras
from keras import ops

from keras_srnet.backend import Shape, Tensor


@keras.saving.register_keras_serializable(package="keras_srnet")
class GlobalContext(keras.layers.Layer):
    """Adds a learnt summary of the whole feature map to each of its positions.

    Whether a thing is salient depends on what else is in the picture, which a small backbone
    hardly sees. The summary is the spatial mean, through two 1×1 convolutions. A new layer is
    the identity.

    Args:
        filters: Channels between the two convolutions.

    Example:

    >>> GlobalContext(32)(np.ones((1, 9, 9, 96))).shape
    (1, 9, 9, 96)
    """

    def __init__(self, filters: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.input_spec = keras.InputSpec(ndim=4)

    def build(self, input_shape: Shape) -> None:
        shared = {"kernel_size": 1, "data_format": "channels_last", "dtype": self.dtype_policy}
        channels = input_shape[-1]
        self.squeeze = keras.layers.Conv2D(
            self.filters, activation="relu", name="squeeze", **shared
        )
        self.expand = keras.layers.Conv2D(
            channels, kernel_initializer="zeros", name="expand", **shared
        )
        self.squeeze.build((None, 1, 1, channels))
        self.expand.build((None, 1, 1, self.filters))

    def call(self, inputs: Tensor) -> Tensor:
        return inputs + self.expand(self.squeeze(ops.mean(inputs, axis=(1, 2), keepdims=True)))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "filters": self.filters}

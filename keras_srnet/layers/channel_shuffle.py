"""ShuffleNet's channel shuffle."""

from typing import Any

import keras
from keras import ops

from keras_srnet.backend import Shape, Tensor


def shuffle_channels(x: Tensor, groups: int) -> Tensor:
    """Interleaves `groups` equal runs of the last axis, with no tensor above rank 3."""
    runs = ops.reshape(x, (-1, groups, x.shape[-1] // groups))
    return ops.reshape(ops.transpose(runs, (0, 2, 1)), ops.shape(x))


@keras.saving.register_keras_serializable(package="keras_srnet")
class ChannelShuffle(keras.layers.Layer):
    """Interleaves groups of channels, so that a grouped convolution after it sees them all.

    Args:
        groups: The number of equal runs that the last axis is split into.

    Example:

    >>> ChannelShuffle(2)(np.array([[0., 1., 2., 3., 4., 5.]]))
    [[0., 3., 1., 4., 2., 5.]]
    """

    def __init__(self, groups: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if groups < 1:
            raise ValueError(f"`groups` must be at least 1. Received: groups={groups}")
        self.groups = groups

    def build(self, input_shape: Shape) -> None:
        if input_shape[-1] is None or input_shape[-1] % self.groups:
            raise ValueError(
                "The number of channels must be a multiple of `groups`. "
                f"Received: input_shape={input_shape}, groups={self.groups}"
            )

    def call(self, inputs: Tensor) -> Tensor:
        return shuffle_channels(inputs, self.groups)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "groups": self.groups}

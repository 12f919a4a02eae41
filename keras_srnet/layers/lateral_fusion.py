"""One top-down step of the paper's feature fusion."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_srnet.backend import Shape, Tensor
from keras_srnet.layers.batch_norm import FusedBatchNormalization
from keras_srnet.layers.resize import resize_like


def linear_conv(filters: int, kernel_size: int, **kwargs: Any) -> keras.layers.Conv2D:
    """A size-keeping convolution without a bias, to go before batch normalisation."""
    return keras.layers.Conv2D(
        filters,
        kernel_size,
        padding="same",
        data_format="channels_last",
        use_bias=False,
        kernel_initializer="he_normal",
        **kwargs,
    )


@keras.saving.register_keras_serializable(package="keras_srnet")
class LateralFusion(keras.layers.Layer):
    """Fuses a coarse feature map into a finer one. Call it on `[fine, coarse]`.

    A lateral 1×1 convolution reduces `fine`. `coarse` is resized bilinearly to match,
    whatever the ratio. The two are concatenated in that order and pass a 3×3 convolution.
    Batch normalisation and ReLU follow both convolutions.

    Args:
        filters: Output channels.
        lateral_filters: Channels that `fine` is reduced to. Defaults to `filters`.

    Example:

    >>> fine, coarse = np.ones((1, 41, 30, 256)), np.ones((1, 21, 15, 64))
    >>> LateralFusion(128)([fine, coarse]).shape
    (1, 41, 30, 128)
    """

    def __init__(self, filters: int, lateral_filters: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.lateral_filters = filters if lateral_filters is None else lateral_filters
        dtype = self.dtype_policy
        self.lateral_conv = linear_conv(self.lateral_filters, 1, dtype=dtype, name="lateral_conv")
        self.lateral_norm = FusedBatchNormalization(dtype=dtype, name="lateral_norm")
        self.fusion_conv = linear_conv(filters, 3, dtype=dtype, name="fusion_conv")
        self.fusion_norm = FusedBatchNormalization(dtype=dtype, name="fusion_norm")

    def build(self, input_shape: Sequence[Shape]) -> None:
        if len(input_shape) != 2 or any(len(shape) != 4 for shape in input_shape):
            raise ValueError(
                "`LateralFusion` takes two rank-4 feature maps, `[fine, coarse]`. "
                f"Received: input_shape={input_shape}"
            )
        fine, coarse = input_shape
        self.lateral_conv.build(fine)
        self.lateral_norm.build((*fine[:3], self.lateral_filters))
        self.fusion_conv.build((*fine[:3], self.lateral_filters + coarse[-1]))
        self.fusion_norm.build(self.compute_output_shape(input_shape))

    def call(self, inputs: Sequence[Tensor], training: bool | None = None) -> Tensor:
        fine, coarse = inputs
        lateral = ops.relu(self.lateral_norm(self.lateral_conv(fine), training=training))
        both = ops.concatenate([lateral, resize_like(coarse, fine)], axis=-1)
        return ops.relu(self.fusion_norm(self.fusion_conv(both), training=training))

    def compute_output_shape(self, input_shape: Sequence[Shape]) -> Shape:
        return (*input_shape[0][:3], self.filters)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "filters": self.filters,
            "lateral_filters": self.lateral_filters,
        }

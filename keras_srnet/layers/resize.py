"""Bilinear resizing of one feature map to another's size."""

from keras import ops

from keras_srnet.backend import Tensor


def resize_like(x: Tensor, reference: Tensor) -> Tensor:
    """Resizes `x` to the height and width of `reference`, which may be dynamic."""
    size = tuple(reference.shape[1:3])
    if None not in size and size == tuple(x.shape[1:3]):
        return x
    # Given half precision, Keras would clip the result, which costs more than the resize.
    wide = ops.cast(x, "float32")
    resized = ops.image.resize(wide, ops.shape(reference)[1:3], data_format="channels_last")
    return ops.cast(resized, x.dtype)

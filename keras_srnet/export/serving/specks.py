"""Removing specks and pinholes inside a TensorFlow graph, by the sizes in `cutout.specks`."""

import tensorflow as tf

from keras_srnet.export.serving.islands import islands_at
from srnet_runtime.cutout.specks import HAZE, SMALL_HOLE_SHARE, SMALL_SHARE

# Lower than `Predictor`'s, since no look at the photo comes to the rescue of the dot of an i.
_SURE = 0.9


def without_specks(
    alpha: tf.Tensor, levels: tf.Tensor, places: tf.Tensor, zones: tf.Tensor
) -> tf.Tensor:
    """The edge zone's alpha, less the small holes and islands of which the network is not sure.

    Args:
        alpha: Uint8 `(n,)`, for each pixel of the edge zone.
        levels: The network's probabilities there.
        places: Those pixels' indices `(n, 1)` in the flattened photo.
        zones: Uint8 `(height, width)`: the alpha of all other pixels.
    """
    area = tf.math.count_nonzero(zones > 127, dtype=tf.float32)
    area += tf.math.count_nonzero(alpha > 127, dtype=tf.float32)
    invert = tf.bitwise.invert
    gaps = _cleared(invert(alpha), 1 - levels, places, invert(zones), SMALL_HOLE_SHARE * area)
    return _cleared(invert(gaps), levels, places, zones, SMALL_SHARE * area)


def _cleared(
    alpha: tf.Tensor, levels: tf.Tensor, places: tf.Tensor, zones: tf.Tensor, least_area: tf.Tensor
) -> tf.Tensor:
    whole = tf.tensor_scatter_nd_update(tf.reshape(zones, [-1]), places, alpha)

    def on_islands(threshold: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        chosen = tf.where(alpha > threshold)
        binary = tf.reshape(whole > threshold, tf.shape(zones))
        return chosen, *islands_at(binary, tf.gather_nd(places[:, 0], chosen))

    solid, labels, areas = on_islands(127)
    peaks = tf.math.unsorted_segment_max(tf.gather_nd(levels, solid), labels, tf.size(areas))
    real = tf.gather((peaks >= _SURE) | (tf.cast(areas, tf.float32) >= least_area), labels)
    # A speck becomes haze, and haze stays only where it hangs on to something real.
    faded = tf.where(real, tf.gather_nd(alpha, solid), HAZE)
    faded = tf.tensor_scatter_nd_update(alpha, solid, faded)
    visible, labels, areas = on_islands(0)
    most = tf.math.unsorted_segment_max(tf.gather_nd(faded, visible), labels, tf.size(areas))
    kept = tf.scatter_nd(visible, tf.gather(most > 127, labels), tf.shape(alpha, tf.int64))
    return tf.where(kept, faded, 0)

"""A cut-out inside a TensorFlow graph, by the same arithmetic as `Predictor`'s: `cutout.edges`."""

import types

import tensorflow as tf

from keras_srnet.export.serving.control import in_parts
from keras_srnet.export.serving.photos import to_bytes
from keras_srnet.export.serving.specks import without_specks
from srnet_runtime.cutout import edges

_PIXELS_AT_ONCE = 2**16
# A shape that fills more of its box than this is a photo's frame, and not a subject's outline.
_FRAME_SHARE = 0.85
_AS_NUMPY = types.SimpleNamespace(
    clip=tf.clip_by_value,
    concatenate=tf.concat,
    maximum=tf.maximum,
    mean=tf.reduce_mean,
    sqrt=tf.sqrt,
    where=tf.where,
)


@tf.function(autograph=False)
def cut_out(photo: tf.Tensor, flat: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """Uint8 RGBA with straight alpha, and no colour where it is transparent.

    Args:
        photo: Uint8 RGB or RGBA.
        flat: The same as RGB, as the network saw it.
        mask: The network's probabilities, `(height, width)` at its own size.
    """
    found = _subject(flat, mask)
    result = tf.cond(tf.shape(photo)[2] == 4, lambda: _within(photo, found), lambda: found)
    return tf.bitcast(tf.where(result[..., 3] > 0, _packed(result), 0), tf.uint8)


def _packed(rgba: tf.Tensor) -> tf.Tensor:
    """One number for each pixel, which TensorFlow moves several times faster than four."""
    return tf.bitcast(tf.ensure_shape(rgba, (*rgba.shape[:-1], 4)), tf.int32)


def _subject(photo: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    sides, grid = tf.shape(photo)[:2], edges.grid_size(mask.shape)[::-1]
    colours = tf.transpose(tf.image.resize(photo, grid, "nearest") / 255, (2, 0, 1))
    coarse = tf.image.resize(mask[..., None], grid, antialias=True)[..., 0]
    survey = tf.transpose(edges.survey(colours, coarse, _AS_NUMPY), (1, 2, 0))

    near = survey[..., edges.NEAR, None]
    zones = tf.where(near > 1 - edges.SETTLED, 255, tf.cast(near > edges.SETTLED, tf.int32))
    zones = tf.image.resize(tf.cast(zones, tf.uint8), sides, "nearest")
    zoned = tf.reshape(_packed(tf.concat([photo, zones], 2)), [-1])

    def alpha_and_level(places: tf.Tensor) -> tf.Tensor:
        local, level = _sample(survey, places, sides), _sample(mask[..., None], places, sides)[0]
        alpha = edges.refined_alpha(_planes_at(zoned, places)[:3], level, local, _AS_NUMPY)
        return tf.stack([edges.floored(alpha, _AS_NUMPY), level], 1)

    # The zone that is neither 0 nor 255.
    places = tf.cast(tf.where(tf.reshape(zones, [-1]) == 1), tf.int32)
    found = in_parts(alpha_and_level, places[:, 0], _PIXELS_AT_ONCE, tf.TensorSpec([None, 2]))
    alpha = without_specks(to_bytes(found[:, 0]), found[:, 1], places, zones[..., 0])
    rgba = tf.concat([tf.bitcast(tf.gather_nd(zoned, places), tf.uint8)[:, :3], alpha[:, None]], 1)
    pixels = tf.tensor_scatter_nd_update(zoned, places, _packed(rgba))

    soft = tf.boolean_mask(places, (alpha > 0) & (alpha < 255))
    pixels = _with_clean_colours(pixels, soft, survey[..., edges.COLOURS], sides)
    return tf.bitcast(tf.reshape(pixels, sides), tf.uint8)


def _with_clean_colours(
    pixels: tf.Tensor, places: tf.Tensor, survey: tf.Tensor, sides: tf.Tensor
) -> tf.Tensor:
    """Packed pixels, without the old background's share in those at `places`."""

    def cleaned(part: tf.Tensor) -> tf.Tensor:
        rgba = _planes_at(pixels, part)
        clean = edges.clean_colour(rgba[:3], rgba[3], _sample(survey, part, sides), _AS_NUMPY)
        return _packed(tf.transpose(to_bytes(tf.concat([clean, rgba[3:]], 0))))

    results = in_parts(cleaned, places[:, 0], _PIXELS_AT_ONCE, tf.TensorSpec([None], tf.int32))
    return tf.tensor_scatter_nd_update(pixels, places, results)


def _planes_at(pixels: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Packed pixels at flat indices, as `(4, n)` in 0..1."""
    return tf.cast(tf.transpose(tf.bitcast(tf.gather(pixels, places), tf.uint8)), tf.float32) / 255


def _sample(grid: tf.Tensor, places: tf.Tensor, sides: tf.Tensor) -> tf.Tensor:
    """Bilinear samples `(channels, n)` of a channels-last grid, at flat indices of a photo."""
    _, width, channels = grid.shape
    cells = tf.reshape(grid, (-1, channels))

    def between(indices: tf.Tensor, axis: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        count = grid.shape[axis]
        shares = (tf.cast(indices, tf.float32) + 0.5) / tf.cast(sides[axis], tf.float32)
        exact = tf.maximum(shares * count - 0.5, 0)
        first = tf.cast(exact, tf.int32)
        return first, tf.minimum(first + 1, count - 1), exact - tf.floor(exact)

    top, bottom, down = between(places // sides[1], 0)
    left, right, across = between(places % sides[1], 1)

    def in_row(row: tf.Tensor) -> tf.Tensor:
        first, second = (tf.transpose(tf.gather(cells, row * width + at)) for at in (left, right))
        return first + across * (second - first)

    upper = in_row(top)
    return upper + down * (in_row(bottom) - upper)


def _within(photo: tf.Tensor, found: tf.Tensor) -> tf.Tensor:
    """What was found inside an RGBA photo's frame, or the photo if it is already cut out."""
    own = photo[..., 3]
    solid = own > tf.reduce_max(own) // 2
    rows, columns = (_extent(tf.reduce_any(solid, axis)) for axis in (1, 0))
    is_frame = tf.math.count_nonzero(solid, dtype=tf.float32) > _FRAME_SHARE * rows * columns
    # A plain shape on transparency, in which nothing stands out, is itself the subject.
    is_plain = (tf.reduce_max(tf.minimum(found[..., 3], own)) == 0) & (tf.reduce_min(own) == 0)

    def framed() -> tf.Tensor:
        alpha = tf.cast(found[..., 3], tf.uint16) * tf.cast(own, tf.uint16) // 255
        colours = tf.where(own[..., None] == 255, found[..., :3], photo[..., :3])
        return tf.concat([colours, tf.cast(alpha, tf.uint8)[..., None]], 2)

    return tf.cond(is_frame & ~is_plain, framed, lambda: photo)


def _extent(present: tf.Tensor) -> tf.Tensor:
    """The distance from the first true entry to the last, both included."""
    before, after = (tf.argmax(tf.cast(p, tf.int32)) for p in (present, tf.reverse(present, [0])))
    return tf.cast(tf.size(present, tf.int64) - before - after, tf.float32)

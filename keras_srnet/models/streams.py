"""A `PairDataset` as `tf.data`: an endless stream of epochs, from the dataset's current one."""

import itertools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from keras_srnet.data import PairDataset


def whole(dataset: PairDataset) -> tf.data.Dataset:
    """Whole batches of `(images, masks)`, for one device."""
    # Keras's own conversion turns autotuning on. On a busy CPU, TensorFlow 2.22's tuning thread
    # misses the order to stop, and each epoch then ends with a wait of up to a minute.
    options = tf.data.Options()
    options.autotune.enabled = False
    batches = _parts(dataset, range(1), 1).map(lambda images, masks, _: (images, masks))
    return batches.prefetch(2).with_options(options)


def sharded(dataset: PairDataset, strategy: tf.distribute.Strategy) -> Any:
    """`(images, masks, real)` for each replica. A worker decodes only its replicas' parts."""

    def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        mine = range(context.input_pipeline_id * local, (context.input_pipeline_id + 1) * local)
        return _parts(dataset, mine, replicas).prefetch(2 * local)

    return strategy.distribute_datasets_from_function(for_worker)


def _parts(dataset: PairDataset, mine: range, replicas: int) -> tf.data.Dataset:
    side = dataset.image_size
    signature = (
        tf.TensorSpec((None, side, side, 3)),
        tf.TensorSpec((None, side, side, 1)),
        tf.TensorSpec((None,), tf.bool),
    )

    def parts() -> Iterator[tuple]:
        for epoch in itertools.count(dataset.epoch):
            yield from dataset.shards(epoch, mine, replicas)

    return tf.data.Dataset.from_generator(parts, output_signature=signature)

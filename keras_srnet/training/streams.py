"""A `PairDataset` as `tf.data`: an endless stream of epochs, from the dataset's current one."""

import itertools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from keras_srnet.data import PairDataset


def whole(dataset: PairDataset) -> tf.data.Dataset:
    """Whole batches of `(images, masks)`, for one device."""

    def batches() -> Iterator[tuple]:
        for epoch in itertools.count(dataset.epoch):
            yield from dataset.at(epoch, dataset.first_batch).read_ahead()

    # Keras's own conversion turns autotuning on. On a busy CPU, TensorFlow 2.22's tuning thread
    # misses the order to stop, and each epoch then ends with a wait of up to a minute.
    options = tf.data.Options()
    options.autotune.enabled = False
    stream = tf.data.Dataset.from_generator(batches, output_signature=_signature(dataset))
    return stream.prefetch(2).with_options(options)


def sharded(dataset: PairDataset, strategy: tf.distribute.Strategy) -> Any:
    """`(images, masks, real)` for each replica. A worker decodes only its replicas' parts."""
    signature = (*_signature(dataset), tf.TensorSpec((None,), tf.bool))

    def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        mine = range(context.input_pipeline_id * local, (context.input_pipeline_id + 1) * local)

        def parts() -> Iterator[tuple]:
            for epoch in itertools.count(dataset.epoch):
                yield from dataset.shards(epoch, mine, replicas)

        return tf.data.Dataset.from_generator(parts, output_signature=signature).prefetch(local)

    return strategy.distribute_datasets_from_function(for_worker)


def _signature(dataset: PairDataset) -> tuple[tf.TensorSpec, ...]:
    side = None if dataset.other_sizes else dataset.image_size
    return tuple(tf.TensorSpec((None, side, side, channels)) for channels in (3, 1))

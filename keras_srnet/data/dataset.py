"""Batches for `model.fit`."""

import copy
import hashlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import keras
import numpy as np

from keras_srnet.data import composites
from keras_srnet.data.augmentation import resized
from keras_srnet.data.sources import Sample, Source
from srnet_runtime.threads import map_ahead

Augment: TypeAlias = Callable[[Sample, int, np.random.Generator], Sample]


class PairDataset(keras.utils.PyDataset):
    """Batches of `(images, masks)`: float32 RGB in 0..255, and `(..., 1)` labels in 0..1.

    A sample depends only on the seed, the epoch and its place in the source, so it is the
    same whatever reads it: one thread or many, one worker or a cluster, a run or its resume.
    Make one with `load_dataset`.

    Attributes:
        epoch: The epoch that is being read. `fit` advances it.
        fingerprint: Changes when any sample does, in the whole source that this was split from.
        first_batch: The batch of that epoch that index 0 stands for. See `at`.
        other_sizes: Every third batch has the next of these sizes in place of `image_size`.
    """

    def __init__(
        self,
        source: Source,
        indices: np.ndarray,
        image_size: int,
        batch_size: int,
        augmentation: Augment | None = None,
        shuffle: bool = False,
        seed: int = 0,
        threads: int = 1,
    ) -> None:
        # Keras's own workers stay off: after a look at the first batch, or a short epoch, they
        # serve what they had read ahead, in place of the next epoch's last batches.
        super().__init__()
        self.image_size = image_size
        self.batch_size = batch_size
        self.epoch = 0
        self.fingerprint = fingerprint_of(source.checksums)
        self._source = source
        self._indices = indices
        self._augmentation = augmentation
        self._shuffle = shuffle
        self._seed = seed
        self._threads = threads
        self.first_batch = 0
        self.other_sizes: tuple[int, ...] = ()

    @property
    def names(self) -> list[str]:
        """The samples' names, unshuffled."""
        return [self._source.names[index] for index in self._indices]

    def __len__(self) -> int:
        return math.ceil(len(self._indices) / self.batch_size) - self.first_batch

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        return self._batch(index, self._threads)

    def read_ahead(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The epoch's batches in order, each prepared by one thread before it is asked for."""
        view = self.at(self.epoch, self.first_batch)
        return map_ahead(view._batch, range(len(view)), self._threads)

    def on_epoch_end(self) -> None:
        self.epoch += 1

    def at(self, epoch: int, first_batch: int = 0, image_size: int | None = None) -> "PairDataset":
        """The rest of one epoch, from `first_batch` on, perhaps at another size."""
        view = copy.copy(self)
        view.epoch, view.first_batch = epoch, first_batch
        view.image_size = image_size or self.image_size
        return view

    def without_lone_sample(self) -> "PairDataset":
        """For scoring: the same means from batches that each hold two samples or more.

        On a CPU with AVX2, TensorFlow's oneDNN takes seconds over a batch of one.
        """
        view = copy.copy(self)
        if len(self._indices) == 1:
            view._indices = self._indices.repeat(2)
        while view.batch_size == 1 or len(view._indices) % view.batch_size == 1:
            view.batch_size += 1
        return view

    def shards(self, epoch: int, mine: range, replicas: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Some replicas' parts of each batch of an epoch, as `(images, masks, real)`.

        A batch's parts are equally long, and never empty. Rows that only fill a part up repeat
        samples of the batch, and are false in `real`.
        """
        view = self.at(epoch, self.first_batch)

        def part(index: int, replica: int) -> tuple[np.ndarray, ...]:
            batch = view._batch_indices(index)
            rows = math.ceil(len(batch) / replicas)
            places = np.arange(replica * rows, (replica + 1) * rows)
            samples = view._load(batch[places % len(batch)], view._size(index))
            return (*samples, places < len(batch))

        jobs = ((index, replica) for index in range(len(view)) for replica in mine)
        return map_ahead(lambda job: part(*job), jobs, self._threads)

    def _batch(self, index: int, threads: int = 1) -> tuple[np.ndarray, np.ndarray]:
        return self._load(self._batch_indices(index), self._size(index), threads)

    def _batch_indices(self, index: int) -> np.ndarray:
        if not 0 <= index < len(self):
            raise IndexError(f"The dataset has {len(self)} batches. Received: index={index}")
        order = self._indices
        if self._shuffle:
            order = np.random.default_rng([self._seed, self.epoch]).permutation(order)
        start = (self.first_batch + index) * self.batch_size
        return order[start : start + self.batch_size]

    def _size(self, index: int) -> int:
        turn, place = divmod(self.first_batch + index, 3)
        if place != 1 or not self.other_sizes:
            return self.image_size
        return self.other_sizes[turn % len(self.other_sizes)]

    def _load(
        self, indices: np.ndarray, size: int, threads: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        epoch = self.epoch

        def prepare(index: int) -> Sample:
            sample = self._source.read(index)
            varies = self._shuffle or self._augmentation is not None
            key = [self._seed, epoch, index + 1] if varies else self._source.photo_checksums[index]
            random = np.random.default_rng(key)
            if sample[0].mode == "RGBA":
                room = 1.25 if self._augmentation else 1  # For a crop.
                sample = composites.on_backdrop(sample[0], round(size * room), random)
            if self._augmentation is None:
                return resized(sample, size)
            return self._augmentation(sample, size, random)

        images = np.empty((len(indices), size, size, 3), np.float32)
        masks = np.empty((len(indices), size, size, 1), np.float32)
        samples = map_ahead(prepare, indices, threads) if threads > 1 else map(prepare, indices)
        for row, sample in enumerate(samples):
            images[row], masks[row, ..., 0] = map(np.asarray, sample)
        masks /= 255
        return images, masks


def fingerprint_of(checksums: Sequence[int]) -> str:
    content = np.array(checksums, "<u4").tobytes()
    return f"{len(checksums)} pairs, {hashlib.sha256(content).hexdigest()[:12]}"

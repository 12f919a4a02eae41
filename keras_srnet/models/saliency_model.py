"""What SRNet adds to `keras.Model`'s training."""

import inspect
import itertools
import warnings
from collections.abc import Callable
from typing import Any

import keras

from keras_srnet.backend import Tensor
from keras_srnet.data import PairDataset

if keras.backend.backend() == "tensorflow":
    from keras_srnet.models import distributed


class SaliencyModel(keras.Model):
    """A Functional model that knows the size it works at, and trains under `tf.distribute`."""

    image_size: int = 320

    def fit(self, *args: Any, **kwargs: Any) -> Any:
        """As `keras.Model.fit`. A `load_dataset` result is sharded over any replicas."""
        given = _by_name(keras.Model.fit, args, kwargs)
        dataset = given.get("x")
        self._shard(given, "validation_data", "validation_steps")
        if not isinstance(dataset, PairDataset):
            return super().fit(**given)
        # The dataset has its own order for each epoch, which is the same on any devices.
        given["shuffle"] = False
        first = dataset.epoch = given.get("initial_epoch") or dataset.epoch
        self._shard(given, "x", "steps_per_epoch")
        # Keras ends a dataset's epoch at other times too, so the count is kept here.
        epochs = itertools.count(first)
        counter = keras.callbacks.LambdaCallback(
            on_epoch_begin=lambda *_: setattr(dataset, "epoch", next(epochs)),
            on_train_end=lambda _: setattr(dataset, "epoch", next(epochs)),
        )
        if not isinstance(given.get("callbacks"), keras.callbacks.CallbackList):
            given["callbacks"] = [counter, *keras.tree.flatten(given.get("callbacks") or [])]
        return super().fit(**given)

    def evaluate(self, *args: Any, **kwargs: Any) -> Any:
        """As `keras.Model.evaluate`. A `load_dataset` result is sharded over any replicas."""
        given = _by_name(keras.Model.evaluate, args, kwargs)
        self._shard(given, "x", "steps")
        return super().evaluate(**given)

    def train_step(self, *args: Any) -> Any:
        if self._has_replicas():
            return distributed.replica_step(self, args[0], training=True)
        return super().train_step(*args)

    def test_step(self, *args: Any) -> Any:
        if self._has_replicas():
            return distributed.replica_step(self, args[0], training=False)
        return super().test_step(*args)

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        if training and x is not None:
            self._record_size(*keras.tree.flatten(x)[0].shape[1:3])
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def _record_size(self, height: Any, width: Any) -> None:
        if height is None or width is None:
            return
        if height == width:
            self.image_size = int(height)
        else:
            warnings.warn(
                f"Training at {height}×{width}, but photos are resized to `model.image_size`, "
                f"{self.image_size}×{self.image_size}, for prediction. Set it to a similar scale.",
                stacklevel=2,
            )

    def _has_replicas(self) -> bool:
        on_tensorflow = keras.backend.backend() == "tensorflow"
        return on_tensorflow and self.distribute_strategy.num_replicas_in_sync > 1

    def _shard(self, given: dict[str, Any], data: str, steps: str) -> None:
        """Swaps a dataset among a call's arguments for its shards, if there are replicas."""
        dataset = given.get(data)
        if isinstance(dataset, PairDataset) and self._has_replicas():
            given[data] = distributed.shard_dataset(dataset, self.distribute_strategy)
            given[steps] = given.get(steps) or len(dataset)

    # The next two override private methods of Keras's TensorFlow trainer.

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        if iterator is not None and self._has_replicas():
            iterator, data_batch = None, distributed.local_batch(iterator, self.distribute_strategy)
        super()._maybe_symbolic_build(iterator, data_batch)

    def _make_function(self, step_function: Callable, *args: Any, **kwargs: Any) -> Callable:
        if self._has_replicas():
            step_function = distributed.with_vector_logs(step_function, self.distribute_strategy)
        return super()._make_function(step_function, *args, **kwargs)


def _by_name(method: Callable, args: tuple, kwargs: dict[str, Any]) -> dict[str, Any]:
    bound = inspect.signature(method).bind(None, *args, **kwargs).arguments
    del bound["self"]
    extra = bound.pop("kwargs", {})
    return {**bound, **extra}


def working_size(model: keras.Model, image_size: int | None = None) -> tuple[int, int]:
    """The `(height, width)` that photos are resized to for any Keras model.

    A fixed input shape decides it, else `image_size`, else the model's own `image_size`.
    """
    shape = getattr(model, "input_shape", (None, None, None, 3))
    if not (isinstance(shape, tuple) and len(shape) == 4 and shape[3] == 3):
        raise ValueError(
            f"The model must take RGB images (batch, height, width, 3). It takes {shape}."
        )
    if image_size is not None and (image_size < 1 or {*shape[1:3]} - {None, image_size}):
        raise ValueError(
            f"`image_size` must be positive and fit the model's input, {shape}. "
            f"Received: image_size={image_size}"
        )
    side = image_size or getattr(model, "image_size", SaliencyModel.image_size)
    return shape[1] or side, shape[2] or side

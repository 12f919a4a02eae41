"""A run's epochs: training, scoring, keeping the best model, and checkpoints."""

import math
import time
from collections.abc import Sequence

import keras
import numpy as np
from tqdm import tqdm

from keras_srnet import metrics
from keras_srnet.data import PairDataset
from keras_srnet.models.srnet import SRNet
from keras_srnet.training import hardware
from keras_srnet.training.freezing import training_graph
from keras_srnet.training.recipes import Recipe
from keras_srnet.training.run_folder import Row, RunFolder

CHECKPOINT_SECONDS = 60.0
# Below this many samples on a replica, batch norm takes its statistics over all replicas.
_SMALL_BATCH = 16
_SHEET_PICTURES = 12


class TrainingDiverged(ArithmeticError):
    """The loss or the weights stopped being finite."""


class Loop(keras.callbacks.Callback):
    """A run's state, and the callback that counts, checks and checkpoints its steps."""

    def __init__(
        self,
        model: SRNet,
        recipe: Recipe,
        training: PairDataset,
        validation: PairDataset | None,
        folder: RunFolder,
        devices: hardware.Devices,
    ) -> None:
        super().__init__()
        self.srnet, self.recipe, self.folder, self.devices = model, recipe, folder, devices
        self.training, self.verbose = training, 0
        self.validation = validation and validation.without_lone_sample()
        # On few pairs, the best of many epochs beats the start by chance.
        self._margin = recipe.margin / math.sqrt(len(validation.names)) if validation else 0.0
        self._subject_share = _subject_share(validation) if validation else 1.0
        model.image_size = recipe.size_at(recipe.epochs)
        synchronize = devices.replicas > 1 and recipe.batch_size < _SMALL_BATCH * devices.replicas
        self.graph = training_graph(model, recipe, synchronize)
        optimizer = recipe.make_optimizer(len(training) * recipe.epochs, model.backbone)
        scaled = model.get_layer("top_conv").compute_dtype == "float16"
        self.graph.compile(
            keras.optimizers.LossScaleOptimizer(optimizer) if scaled else optimizer,
            loss=recipe.make_loss(),
        )
        self.graph.optimizer.build(self.graph.trainable_weights)
        # Apart from `graph`, so that training steps do not pay for the metrics.
        self.scorer = self.graph.with_backbone(self.graph.backbone)
        self.scorer.compile(
            loss=recipe.make_loss(), metrics=[metrics.MaxFMeasure(), metrics.MeanAbsoluteError()]
        )
        self.variables = [*model.weights, *optimizer.variables]
        self._start = model.get_weights()
        self.progress = folder.restore(model, optimizer, self.graph.trainable_weights)
        self._counted_at = self._saved_at = time.monotonic()

    def say(self, message: str) -> None:
        if self.verbose:
            print(message, flush=True)

    def finish(self) -> None:
        """Trains and validates the epochs that are left."""
        progress, recipe, steps = self.progress, self.recipe, len(self.training)
        if not self.devices.agree(progress.step):
            raise ValueError(
                f"The workers found different checkpoints in {self.folder.path}. "
                "Put the run's folder on storage that all of them share."
            )
        if progress.step:
            self.say(f"Resuming at step {progress.step} of {steps * recipe.epochs}.")
            if progress.step >= steps and not self.folder.model_path.exists():
                self._replace_lost_model()
        elif self.validation is not None:
            self._record(0, recipe.size_at(recipe.epochs), math.nan)
        for epoch in range(progress.step // steps, recipe.epochs):
            self._train_epoch(epoch)
        if self.devices.is_chief:
            self.folder.write_log(progress.history)
        path = self.folder.model_path
        if progress.best_epoch == 0:
            by = f" by more than chance ({self._margin:.3f})" if self._margin else ""
            self.say(f"No epoch beat the start on validation{by}, so {path} is the start model.")
        else:
            kind = "last" if self.validation is None else "best"
            self.say(f"The {kind} model, of epoch {progress.best_epoch}, is {path}")

    def on_train_batch_end(self, batch: int, logs: dict[str, float]) -> None:
        self.progress.step += 1
        if not math.isfinite(logs["loss"]):
            self._diverged()
        self._bar.set_postfix(loss=f"{logs['loss']:.4f}", refresh=False)
        self._bar.update()
        due = time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS
        # An epoch's last step is saved with its scores.
        if due and self.progress.step % len(self.training) and self.devices.is_chief:
            self._checkpoint(self._values())

    def _train_epoch(self, epoch: int) -> None:
        steps = len(self.training)
        done = self.progress.step - epoch * steps
        part = self.training.at(epoch, done, self.recipe.size_at(epoch))
        with tqdm(total=steps, initial=done, leave=False, disable=self.verbose != 1) as self._bar:
            logs = self.graph.fit(
                # On TensorFlow, `fit` itself reads a dataset ahead, and shards it.
                part if keras.backend.backend() == "tensorflow" else part.read_ahead(),
                steps_per_epoch=len(part),
                shuffle=False,
                initial_epoch=epoch,
                epochs=epoch + 1,
                callbacks=[self],
                verbose=0,
            ).history
        values = self._values()
        self._record(epoch + 1, part.image_size, logs["loss"][0])
        if self.progress.best_epoch == epoch + 1:
            self._save_model()
        if epoch == 0:  # Not sooner, since a run that has saved something binds its folder.
            self._keep_start_if_best()
        if self.devices.is_chief:
            self._checkpoint(values)
            self.folder.write_log(self.progress.history)
            self.folder.write_board(self.progress.history[-1])

    def _record(self, epoch: int, image_size: int, loss: float) -> None:
        """Scores the weights as they are, and notes whether they are the best so far."""
        row: Row = {"epoch": epoch, "image_size": image_size, "loss": loss}
        line = f"Epoch {epoch}/{self.recipe.epochs} at {image_size} px: "
        line += f"loss {loss:.4f}" if epoch else "the start"
        if self.validation is not None:
            scores = self.scorer.evaluate(self.validation, verbose=0, return_dict=True)
            if not all(map(math.isfinite, scores.values())):
                self._diverged()
            row |= {f"val_{name}": value for name, value in scores.items()}
            line += f", validation max F {scores['max_f']:.4f}, MAE {scores['mae']:.4f}"
        self._count_time()
        row["seconds"] = round(self.progress.seconds)
        self.progress.history.append(row)
        self.progress.consider(row, self._margin, self._subject_share)
        is_best = epoch and self.validation is not None and self.progress.best_epoch == epoch
        self.say(f"{line}, {row['seconds']} s{' (best)' if is_best else ''}")

    def _replace_lost_model(self) -> None:
        """Falls back on the weights that are still there: the start's and the checkpoint's."""
        progress, lost = self.progress, self.progress.best_epoch
        progress.best_epoch = None
        for row in progress.history:
            if row["epoch"] * len(self.training) in (0, progress.step):
                progress.consider(row, self._margin, self._subject_share)
        if progress.best_epoch != lost:
            self.say(f"{self.folder.model_path} is gone, and the weights of epoch {lost} with it.")
        if progress.best_epoch:
            self._save_model()
        self._keep_start_if_best()
        if self.devices.is_chief:
            self._checkpoint(self._values())

    def _keep_start_if_best(self) -> None:
        if self.progress.best_epoch == 0:
            trained = self.srnet.get_weights()
            self.srnet.set_weights(self._start)
            self._save_model()
            self.srnet.set_weights(trained)

    def _save_model(self) -> None:
        if not self.devices.is_chief:
            return
        self.folder.save_model(self.srnet)
        if self.validation is not None:
            self._draw_sheet(self.validation)

    def _draw_sheet(self, validation: PairDataset) -> None:
        count = min(len(validation), math.ceil(_SHEET_PICTURES / validation.batch_size))
        batches = zip(*(validation[index] for index in range(count)), strict=True)
        images, masks = (np.concatenate(part)[:_SHEET_PICTURES] for part in batches)
        # On a cluster, `predict_on_batch` would wait for the other workers.
        predict = self.srnet if self.devices.strategy else self.scorer.predict_on_batch
        parts = np.array_split(images, len(images) // 2)
        saliency = np.concatenate([keras.ops.convert_to_numpy(predict(part)) for part in parts])
        self.folder.write_sheet(validation.names, images, masks, saliency)

    def _values(self) -> list[np.ndarray]:
        _ = self.model  # On JAX, reading this brings the variables up to date.
        values = [variable.numpy() for variable in self.variables]
        if not all(np.isfinite(value).all() for value in values):
            self._diverged()
        return values

    def _checkpoint(self, values: Sequence[np.ndarray]) -> None:
        self._count_time()
        self.folder.save_checkpoint(values, self.progress)
        self._saved_at = time.monotonic()

    def _count_time(self) -> None:
        now = time.monotonic()
        self.progress.seconds += now - self._counted_at
        self._counted_at = now

    def _diverged(self) -> None:
        path = self.folder.model_path
        kept = f"The last good model is {path}." if path.exists() else "No epoch had finished."
        raise TrainingDiverged(
            f"Training reached NaN or infinity at step {self.progress.step}. {kept} "
            "Try a lower learning rate, or float32, in a new folder."
        )


def _subject_share(pairs: PairDataset) -> float:
    """The share of the pairs whose mask is not empty."""
    batches = (pairs[index][1] for index in range(len(pairs)))
    return float(np.mean([mask.max() > 0.5 for masks in batches for mask in masks]))

"""Starting a training run, or finding where it stopped."""

import contextlib
import dataclasses
import functools
import os
from pathlib import Path
from typing import Any

import keras

from keras_srnet.data import PairDataset, load_dataset
from keras_srnet.models.loading import start_model
from keras_srnet.models.precision import with_policy
from keras_srnet.models.sizes import working_size
from keras_srnet.models.srnet import SRNet
from keras_srnet.training import hardware, migration, recipes
from keras_srnet.training.loop import Loop
from keras_srnet.training.recipes import Recipe
from keras_srnet.training.run_folder import RunFolder
from srnet_runtime import zoo
from srnet_runtime.files import PathLike
from srnet_runtime.images.masks import Classes
from srnet_runtime.threads import core_count


def train(
    data: Any,
    run_dir: PathLike,
    model: PathLike | SRNet = zoo.DEFAULT_START,
    recipe: str | Recipe | None = None,
    *,
    validation: Any = None,
    classes: Classes | None = None,
    backbone_weights: PathLike | None = None,
    precision: str | None = None,
    tensorboard: bool = False,
    verbose: int = 1,
    **changes: Any,
) -> Path:
    """Trains a model, or resumes the run in `run_dir`, and keeps the best on validation.

    Args:
        data: As for `load_dataset`.
        run_dir: The run's folder.
        model: What to start from: a zoo name, an architecture (`"srnet_r50"`) or a name in
            `keras.applications`, which start from ImageNet, a `.keras` file or an `SRNet`, which
            is left unchanged.
        recipe: A name in `RECIPES`, or a `Recipe`. By default a run that has begun keeps its own,
            a trained model gets `"tune"`, and a new one `"fast"`.
        validation: As for `load_dataset`.
        classes: As for `load_dataset`.
        backbone_weights: Pretrained weights for an architecture, as for the builders.
        precision: A Keras policy. Defaults to the fastest for the hardware.
        tensorboard: Whether to write the scores to `run_dir/tensorboard` too.
        verbose: 0 is silent, 1 shows a progress bar, and 2 prints a line an epoch.
        **changes: Fields of the recipe to change, such as `epochs=5`.

    Returns:
        The path of the best model: the epoch with the highest validation max F less MAE, where the
        start counts as epoch 0 and has the recipe's `margin` in its favour. Max F is weighted by
        the share of pairs with a subject. Without validation pairs it is the last epoch.

    Example:

    ```python
    best = keras_srnet.load_model(train("my_data", "runs/mine", epochs=10))
    ```
    """
    devices = hardware.find_devices()  # A cluster must form before TensorFlow runs anything.
    folder = RunFolder(run_dir, tensorboard)
    with folder.locked() if devices.is_chief else contextlib.nullcontext():
        stored = folder.read_config()
        plan = dataclasses.replace(recipes.named(recipe, stored), **changes)
        keras.utils.set_random_seed(plan.seed)
        start = start_model(model, backbone_weights)
        if recipe is None and stored is None and _is_trained(start):
            plan = dataclasses.replace(recipes.RECIPES["tune"], **changes)
        plan = dataclasses.replace(plan, image_size=max(working_size(start, plan.image_size)))

        config = {
            "model": start.name if isinstance(model, SRNet) else os.fspath(model),
            "backbone_weights": backbone_weights and os.fspath(backbone_weights),
            **start.architecture,
            "split_by": stored["split_by"] if stored else "photo",
        }
        folder.check(config | plan.as_config())  # Now, since reading the data takes long.
        training, held_out = _datasets(data, validation, classes, plan, config["split_by"])
        plan = plan.for_pairs(len(training.names))
        config |= {**plan.as_config(), "dataset": training.fingerprint}
        folder.check(config)

        precision = precision or hardware.best_precision()
        with devices.scope():
            loop = Loop(with_policy(start, precision), plan, training, held_out, folder, devices)
        if devices.is_chief:
            folder.write_config(config)
            loop.verbose = verbose
        loop.say(
            f"{len(training.names)} training and {len(held_out.names) if held_out else 'no'} "
            f"validation pairs, {precision} on {devices}."
        )
        loop.finish()
    return folder.model_path


def _is_trained(model: SRNet) -> bool:
    """Whether the decoder has seen data. Nothing else moves its batch-norm statistics."""
    return bool(model.get_layer("top_norm").moving_mean.numpy().any())


def _datasets(
    data: Any, validation: Any, classes: Classes | None, recipe: Recipe, split_by: str
) -> tuple[PairDataset, PairDataset | None]:
    split: Any = recipe.validation_split
    if split_by == "place":
        split = functools.partial(migration.held_out_by_place, split=split, seed=recipe.seed)
    training, held_out = load_dataset(
        data,
        recipe.size_at(recipe.epochs),
        recipe.batch_size,
        augment=recipe.augmentation,
        validation_split=split,
        validation=validation,
        classes=classes,
        seed=recipe.seed,
        workers=max(1, min(8, core_count() // 2)),
    )
    training.other_sizes = tuple(recipe.other_sizes)
    return training, held_out

"""How to train: the recipes, and the optimiser, loss and sizes that they stand for."""

import dataclasses
from collections.abc import Callable
from typing import Any

import keras

from keras_srnet import losses
from keras_srnet.data.augmentation import Augmentation
from keras_srnet.layers.transformer import transformer_stack
from keras_srnet.models.sizes import checked_side
from keras_srnet.training import optimizers

BACKBONE_MODES = ("full", "upper", "frozen")
_MANY_PAIRS = 2000


@dataclasses.dataclass(frozen=True)
class Recipe:
    """Everything about a run that decides its result, but for the data and the start model.

    Attributes:
        optimizer: `"adam"`, or `"sgd"` with momentum 0.9.
        learning_rate: The peak of a linear warm-up and a cosine decay to zero. None follows
            the number of training pairs: see `for_pairs`.
        backbone_rate: The backbone's learning rate, as a share of that.
        weight_decay: L2 on kernels. It is part of the gradient, so it passes through momentum.
        loss: `"balanced"` or `"iou"`.
        backbone: What trains in the backbone. `"full"`: everything. `"upper"`: its last three
            levels, without depthwise kernels and batch-norm statistics. `"frozen"`: nothing.
        epochs: Passes over the training pairs.
        batch_size: Over all devices together.
        image_size: The size to end at. None is the start model's.
        start_size: The size to rise from, over the first four fifths of the run. None trains
            at `image_size` throughout.
        other_sizes: Sizes that every third batch takes in turn, so that the weights work at
            those too.
        layer_decay: In a transformer, each block's learning rate as a share of the next one's.
        clip_norm: The largest norm of all gradients together, if any.
        margin: To replace the start, an epoch must gain more than this, over the root of the
            number of validation pairs, in max F less MAE.
        fixed_statistics: Whether batch norm keeps the start's statistics, and dropout is off.
        augmentation: The random changes to each sample, or a function as for `load_dataset`.
        validation_split: The share of the pairs to hold out. 0 trains on all.
        seed: Fixes the split, the order, the augmentation and the new layers' weights.
    """

    optimizer: str
    learning_rate: float | None
    backbone_rate: float
    weight_decay: float
    loss: str
    backbone: str
    epochs: int
    batch_size: int
    image_size: int | None
    augmentation: Augmentation | Callable[..., Any]
    start_size: int | None = None
    validation_split: float = 0.1
    seed: int = 0
    other_sizes: tuple[int, ...] = ()
    layer_decay: float = 1.0
    clip_norm: float | None = None
    margin: float = 0.0
    fixed_statistics: bool = False

    def __post_init__(self) -> None:
        choices = {
            "optimizer": ("adam", "sgd"),
            "loss": ("balanced", "iou"),
            "backbone": BACKBONE_MODES,
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise ValueError(
                    f"`{name}` must be one of {allowed}. Received: {getattr(self, name)!r}"
                )
        for side in (self.image_size, self.start_size, *self.other_sizes):
            if side is not None:
                checked_side(side)
        for name in "learning_rate backbone_rate epochs batch_size layer_decay clip_norm".split():
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise ValueError(f"`{name}` must be positive. Received: {value}")
        for name in ("validation_split", "margin"):
            if not getattr(self, name) >= 0:
                raise ValueError(f"`{name}` must be 0 or more. Received: {getattr(self, name)}")

    def for_pairs(self, count: int) -> "Recipe":
        """With a learning rate for that many training pairs, unless it has one already."""
        if self.learning_rate is not None:
            return self
        # Adam moves every weight by about its rate, however little the pairs have to teach.
        return dataclasses.replace(self, learning_rate=2e-3 * min(1, count / _MANY_PAIRS) ** 0.5)

    def as_config(self) -> dict[str, Any]:
        """The fields that are settled, as plain data. Of a function, only the name is kept."""
        config = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if isinstance(self.augmentation, Augmentation):
            config["augmentation"] = dataclasses.asdict(self.augmentation)
        else:
            kind = type(self.augmentation).__name__
            config["augmentation"] = getattr(self.augmentation, "__name__", kind)
        if self.learning_rate is None:
            del config["learning_rate"]
        return config

    def size_at(self, epoch: int) -> int:
        """The image size of an epoch, counted from 0. It rises in steps of 32."""
        assert self.image_size is not None
        steps = max(0, self.image_size - (self.start_size or self.image_size)) // 32
        rising = int(0.8 * self.epochs)
        return self.image_size - 32 * (steps - steps * epoch // rising if epoch < rising else 0)

    def make_loss(self) -> keras.losses.Loss:
        if self.loss == "balanced":
            return losses.BalancedCrossentropy()
        return losses.CrossentropyIoU(boundary_weight=5, entropy_weight=0.3)

    def make_optimizer(self, steps: int, backbone: keras.Model) -> keras.optimizers.Optimizer:
        """An optimiser whose schedule spans `steps`, with the backbone at its own rate."""
        assert self.learning_rate is not None
        rate, warmup = self.learning_rate, max(1, min(steps // 10, 300))
        schedule = keras.optimizers.schedules.CosineDecay(
            rate / warmup, max(1, steps - warmup), warmup_target=rate, warmup_steps=warmup
        )
        shares = self._backbone_shares(backbone)
        options = {
            "share": lambda variable: shares.get(id(variable), 1.0),
            "learning_rate": schedule,
            "global_clipnorm": self.clip_norm,
        }
        if self.optimizer == "sgd":
            return optimizers.SGD(momentum=0.9, **options)
        return optimizers.Adam(**options)

    def _backbone_shares(self, backbone: keras.Model) -> dict[int, float]:
        """By a variable's id. What surrounds a transformer is new, and learns like the decoder."""
        return {
            id(variable): self.backbone_rate * self.layer_decay**depth
            for depth, part in enumerate(transformer_stack(backbone)[::-1] or [backbone])
            for variable in part.weights
        }


RECIPES = {
    "paper": Recipe(
        optimizer="sgd",
        learning_rate=0.01,
        backbone_rate=1.0,
        weight_decay=0.0005,
        loss="balanced",
        backbone="full",
        epochs=20,
        batch_size=8,
        image_size=320,
        augmentation=Augmentation(min_crop=1.0),
    ),
    "fast": Recipe(
        optimizer="adam",
        learning_rate=2e-3,
        backbone_rate=0.1,
        weight_decay=0.0,
        loss="iou",
        backbone="upper",
        epochs=15,
        batch_size=16,
        image_size=None,
        augmentation=Augmentation(empty=0.03),
    ),
}
RECIPES["long"] = dataclasses.replace(
    RECIPES["fast"],
    backbone_rate=0.15,
    epochs=30,
    batch_size=32,
    start_size=160,
    augmentation=Augmentation(min_crop=0.65, empty=0.03, colour=0.3),
    validation_split=0.05,
)
RECIPES["dino"] = dataclasses.replace(
    RECIPES["long"],
    learning_rate=1.5e-3,
    backbone_rate=0.05,
    layer_decay=0.85,
    clip_norm=1.0,
    backbone="full",
    batch_size=25,
    start_size=None,
    other_sizes=(224,),
    augmentation=Augmentation(min_crop=0.6, empty=0.015, colour=0.3, composite=0.22),
)
RECIPES["tune"] = dataclasses.replace(
    RECIPES["fast"], learning_rate=None, fixed_statistics=True, margin=0.04
)


def named(recipe: str | Recipe | None, config: dict[str, Any] | None) -> Recipe:
    """A recipe by its name. None is the one in a run's `config`, or else `fast`."""
    if isinstance(recipe, Recipe):
        return recipe
    if recipe is None and config is not None:
        fields = {field.name: config[field.name] for field in dataclasses.fields(Recipe)}
        stored = fields.pop("augmentation")  # A function is not stored, and must be given again.
        return Recipe(
            augmentation=Augmentation(**stored if isinstance(stored, dict) else {}), **fields
        )
    if recipe not in (None, *RECIPES):
        raise ValueError(f"Unknown recipe {recipe!r}. Choose from: {', '.join(RECIPES)}.")
    return RECIPES[recipe or "fast"]

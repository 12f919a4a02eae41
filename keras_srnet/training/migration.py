"""Reading run folders of format 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def config_from_format_1(config: dict[str, Any]) -> dict[str, Any]:
    """Adds the fields that format 1 lacks, with the values that such runs had."""
    added: dict[str, Any] = {"other_sizes": [], "layer_decay": 1.0, "clip_norm": None}
    added |= {"margin": 0.0, "fixed_statistics": False, "split_by": "place"}
    return {**config, **added, "augmentation": {**config["augmentation"], "composite": 0.0}}


def held_out_by_place(names: Sequence[str], split: float | int, seed: int) -> list[str]:
    """The validation pairs of a run whose `split_by` is "place": a shuffle of the sorted names."""
    count = split if isinstance(split, int) else max(1, round(split * len(names)))
    return [names[i] for i in sorted(np.random.default_rng(seed).permutation(len(names))[:count])]


def optimizer_from_format_1(
    values: Sequence[np.ndarray], in_backbone: Sequence[bool]
) -> list[np.ndarray]:
    """One optimiser's state: the step, then each trained variable's slots.

    Where the backbone had a rate of its own, format 1 holds a step and an unused rate, then the
    state of one optimiser for the backbone and one for the decoder, in order of first use.

    Args:
        values: What the checkpoint holds after the model's weights.
        in_backbone: For each trained variable, whether it is the backbone's.
    """
    slots, extra = divmod(len(values), len(in_backbone))
    if extra == 1:
        return list(values)
    stored, by_variable = iter(values[2:]), {}
    for part in dict.fromkeys(in_backbone):
        next(stored)
        for index in np.flatnonzero(np.equal(in_backbone, part)):
            by_variable[index] = [next(stored) for _ in range(slots)]
    return [values[0], *(slot for index in sorted(by_variable) for slot in by_variable[index])]

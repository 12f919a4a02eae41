"""What every layout is read into: named pairs, and the split that their names state."""

import dataclasses
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from srnet_runtime.images.decoding import ImageError
from srnet_runtime.images.masks import Classes, Mask, read_mask
from srnet_runtime.images.photos import Photo, read_photo

TRAIN, VALIDATION, TEST = "train", "validation", "test"
_SPLITS = dict.fromkeys(("train", "training", "trainval"), TRAIN)
_SPLITS |= dict.fromkeys(("val", "valid", "validation", "eval", "evaluation"), VALIDATION)
_SPLITS |= dict.fromkeys(("test", "testing"), TEST)
# What labelling tools call the regions that are no object.
_NO_OBJECT = {"background", "ignore", "ignored", "void"}


@dataclasses.dataclass(frozen=True)
class Pair:
    """A photo and its labels.

    Attributes:
        name: Unique in its dataset: the photo's path below its folder, less the suffix.
        image: The photo, or None if there are only labels.
        mask: The file that holds the labels.
        draw: Makes the mask, if that takes more than reading the file.
    """

    name: str
    image: Path | None
    mask: Path
    draw: Callable[[], Mask] | None = None

    @property
    def is_json(self) -> bool:
        return self.mask.suffix.lower() == ".json"

    @property
    def label(self) -> str:
        """What to call the mask in a message. One JSON file may hold many."""
        is_shared = self.is_json and not self.name.endswith(self.mask.stem)
        return f"{self.name} in {self.mask}" if is_shared else str(self.mask)

    def read_photo(self, for_size: int | None = None) -> Photo:
        if self.image is None:
            raise ImageError(f"{self.label} has no photo.")
        return read_photo(self.image, for_size)

    def read_mask(self) -> Mask:
        return self.draw() if self.draw else read_mask(self.mask)

    def as_faint(self) -> "Pair":
        """The pair, with its mask read by `Mask.as_faint`."""
        return dataclasses.replace(self, draw=lambda: self.read_mask().as_faint())


class Listing(NamedTuple):
    """A dataset's pairs, and a `(name, message)` for each file that could not be paired."""

    pairs: list[Pair]
    problems: list[tuple[str, str]]

    def splits(self) -> set[str]:
        """The parts that its owner has split it into: none, or at least two."""
        names = [pair.name for pair in self.pairs] + [name for name, _ in self.problems]
        found = {split for name in names if (split := split_of(name))}
        return found if len(found) > 1 else set()

    def part(self, *splits: str) -> "Listing":
        """Some of its `splits`. A pair that is in none of them all is a problem."""
        strays = [
            (pair.name, f"{pair.mask} is in none of the training, validation and test sets.")
            for pair in self.pairs
            if not split_of(pair.name)
        ]
        return Listing(
            [pair for pair in self.pairs if split_of(pair.name) in splits],
            [(n, text) for n, text in self.problems if split_of(n) in (*splits, None)] + strays,
        )


def joined(parts: dict[str, Listing]) -> Listing:
    """One listing of several, with each one's key as a folder before its names."""
    whole = Listing([], [])
    for folder, (pairs, problems) in sorted(parts.items()):
        whole.pairs.extend(dataclasses.replace(p, name=f"{folder}/{p.name}") for p in pairs)
        whole.problems.extend((f"{folder}/{name}", text) for name, text in problems)
    return whole


def split_named(folder: str) -> str | None:
    """The split that a word such as `valid`, `train2017` or `Test set` stands for."""
    return _SPLITS.get(re.sub(r"[ _-]?(\d+|set|data|dataset|split)$", "", folder.lower()))


def split_of(name: str) -> str | None:
    """The split of the first folder in a pair's name that stands for one."""
    return next(filter(None, map(split_named, name.split("/")[:-1])), None)


def subject_classes(known: Collection[str], classes: Classes | None, source: Path) -> set[str]:
    """The class names that make the subject: `classes`, or those of every object."""
    if classes is None:
        return {name for name in known if name.lower().strip("_") not in _NO_OBJECT}
    if unknown := [name for name in map(str, classes) if name not in known]:
        raise ValueError(
            f"{source} has no class {unknown[0]!r}. Choose from: {', '.join(sorted(set(known)))}."
        )
    return set(map(str, classes))

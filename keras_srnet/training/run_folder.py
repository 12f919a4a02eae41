"""A run's files: its configuration, checkpoint, best model, log and pictures."""

import contextlib
import csv
import dataclasses
import json
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import filelock
import keras
import numpy as np
from PIL import Image

from keras_srnet.training import migration
from srnet_runtime import figures
from srnet_runtime.files import PathLike, atomic_path

FORMAT = 2

Row: TypeAlias = dict[str, float]


@dataclasses.dataclass
class Progress:
    """How far a run has come. `history` has a row of scores for each epoch, from 0."""

    step: int = 0
    seconds: float = 0.0
    best_epoch: int | None = None
    history: list[Row] = dataclasses.field(default_factory=list)

    def consider(self, row: Row, margin: float, subject_share: float) -> None:
        """Makes a row's epoch the best, unless it has validation scores that are no better.

        The start, which is epoch 0, has to be beaten by more than `margin`. Max F leaves out
        empty masks, so it counts only for `subject_share`, the share of pairs that have a subject.
        """

        def merit(scores: Row) -> float:
            return subject_share * scores["val_max_f"] - scores["val_mae"]

        best = next((old for old in self.history if old["epoch"] == self.best_epoch), None)
        needed = margin if self.best_epoch == 0 else 0
        if best is None or "val_mae" not in row or merit(row) - merit(best) > needed:
            self.best_epoch = int(row["epoch"])


class RunFolder:
    """Reads and writes a run's folder. Every file is replaced whole or not at all."""

    def __init__(self, path: PathLike, tensorboard: bool = False) -> None:
        self.path = Path(path)
        self.model_path = self.path / "model.keras"
        self._config_path = self.path / "config.json"
        self._checkpoint_path = self.path / "checkpoint.npz"
        self._board = _board_writer() if tensorboard else None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out. The system drops the lock when its process ends, however."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise FileExistsError(
                f"Another run is training in {self.path}. Wait for it, or choose another folder."
            ) from None
        with lock:
            yield

    def read_config(self) -> dict[str, Any] | None:
        """The settings of the run that has begun here, if any. Foreign files are refused."""
        if not self._config_path.exists():
            ours = ("model.keras", "checkpoint.npz", "log.csv", "curves.png", "validation.png")
            if found := [name for name in ours if (self.path / name).exists()]:
                raise FileExistsError(
                    f"{self.path} holds {found[0]} but no run to resume. Choose another folder."
                )
            return None
        try:
            stored = json.loads(self._config_path.read_bytes())
            version = stored["format"]
            if version == 1:
                stored = migration.config_from_format_1(stored)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(
                f"{self._config_path} is not a run's configuration. Choose another folder."
            ) from error
        if version not in (1, FORMAT):
            raise ValueError(f"{self.path} has run format {version}. Upgrade keras_srnet.")
        # A run that failed before it saved anything, say for lack of memory, binds nobody.
        return stored if self._checkpoint_path.exists() or self.model_path.exists() else None

    def check(self, config: dict[str, Any]) -> None:
        """Refuses settings that differ from those of the run that has begun here."""
        if (stored := self.read_config()) is None:
            return
        changes = [
            f"{key} is {stored.get(key)!r} there and {value!r} now"
            for key, value in json.loads(json.dumps(config)).items()
            if stored.get(key) != value
        ]
        if changes:
            raise ValueError(
                f"{self.path} holds a different run: {'; '.join(changes)}. "
                "Repeat its settings to resume it, or choose another folder."
            )

    def write_config(self, config: dict[str, Any]) -> None:
        with atomic_path(self._config_path) as partial:
            partial.write_text(json.dumps({"format": FORMAT, **config}, indent=2) + "\n")

    def save_checkpoint(self, values: Sequence[np.ndarray], progress: Progress) -> None:
        with atomic_path(self._checkpoint_path, ".npz", durable=True) as partial:
            record = json.dumps(dataclasses.asdict(progress))
            np.savez(partial, *values, progress=record, format=FORMAT)

    def restore(
        self,
        model: keras.Model,
        optimizer: keras.optimizers.Optimizer,
        trained: Sequence[keras.Variable],
    ) -> Progress:
        """Assigns the checkpoint's values, if there is one, and says how far it had come."""
        if not self._checkpoint_path.exists():
            return Progress()
        try:
            with np.load(self._checkpoint_path) as stored:
                values = [stored[name] for name in stored.files if name.startswith("arr_")]
                if "format" not in stored:
                    backbone, count = set(map(id, model.backbone.weights)), len(model.weights)
                    values[count:] = migration.optimizer_from_format_1(
                        values[count:], [id(variable) in backbone for variable in trained]
                    )
                variables = [*model.weights, *optimizer.variables]
                if len(values) != len(variables):
                    raise ValueError("it has another number of variables")
                for variable, value in zip(variables, values, strict=True):
                    variable.assign(value)
                return Progress(**json.loads(stored["progress"].item()))
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise ValueError(
                f"{self._checkpoint_path} cannot be resumed ({error}). Train in a new folder, "
                "with this one's model.keras as the start model."
            ) from error

    def save_model(self, model: keras.Model) -> None:
        with atomic_path(self.model_path, ".keras", durable=True) as partial:
            model.save(partial)

    def write_log(self, history: list[Row]) -> None:
        """Writes `log.csv` and `curves.png`."""
        with (
            _unless_in_use(),
            atomic_path(self.path / "log.csv") as partial,
            partial.open("w", newline="") as file,
        ):
            writer = csv.DictWriter(file, list(history[0]))
            writer.writeheader()
            writer.writerows(history)
        epochs = [row["epoch"] for row in history]
        series = {key: (epochs, [row[key] for row in history]) for key in history[0]}
        panels = {"Loss": ("loss", "val_loss"), "Max F": ("val_max_f",), "MAE": ("val_mae",)}
        charts = [
            figures.line_chart(title, "epoch", {key: series[key] for key in keys if key in series})
            for title, keys in panels.items()
            if keys[0] in series
        ]
        with _unless_in_use():
            figures.save_grid(charts, len(charts), self.path / "curves.png")

    def write_board(self, row: Row) -> None:
        """Adds a row's scores to `tensorboard/`, if the run was asked to."""
        if self._board is not None:
            writer = self._board(str(self.path / "tensorboard"))
            for name in row.keys() - {"epoch"}:
                writer.add_scalar(name, row[name], int(row["epoch"]))
            writer.close()

    def write_sheet(
        self, names: Sequence[str], images: np.ndarray, masks: np.ndarray, saliency: np.ndarray
    ) -> None:
        """Writes `validation.png`: photo, mask and prediction for each name."""
        rows = []
        for name, *arrays in zip(names, images, masks * 255, saliency * 255, strict=False):
            tiles = [Image.fromarray(array.squeeze().astype(np.uint8)) for array in arrays]
            rows.append(figures.captioned_row(name, tiles))
        with _unless_in_use():
            figures.save_grid(rows, 2, self.path / "validation.png")


@contextlib.contextmanager
def _unless_in_use() -> Iterator[None]:
    """On Windows, a file that is open in a spreadsheet or a viewer cannot be replaced."""
    try:
        yield
    except PermissionError as error:
        warnings.warn(f"{error} Close it, and the run or its resume writes it.", stacklevel=3)


def _board_writer() -> Any:
    try:
        from tensorboard.summary import Writer
    except ImportError as error:
        raise ImportError("TensorBoard logs need `pip install tensorboard`.") from error
    return Writer

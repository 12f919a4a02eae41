"""The resumable training run behind `srnet train`."""

from keras_srnet.training.recipes import RECIPES, Recipe
from keras_srnet.training.run import TrainingDiverged, train

__all__ = ["RECIPES", "Recipe", "TrainingDiverged", "train"]

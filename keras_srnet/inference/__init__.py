"""From photos to masks and cut-outs."""

from keras_srnet.inference.batch import Outcome, plan_outputs, predict_files
from keras_srnet.inference.predictor import Predictor

__all__ = ["Outcome", "Predictor", "plan_outputs", "predict_files"]

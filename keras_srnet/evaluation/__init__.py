"""Scoring models and saved maps on datasets."""

from keras_srnet.evaluation.report import write_json, write_report
from keras_srnet.evaluation.scores import PROTOCOL, Scores
from keras_srnet.evaluation.scoring import Result, evaluate

__all__ = ["PROTOCOL", "Result", "Scores", "evaluate", "write_json", "write_report"]

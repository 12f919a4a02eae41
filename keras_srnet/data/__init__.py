"""Reading photos and masks, pairing them, and making batches."""

from keras_srnet.data.augmentation import Augmentation
from keras_srnet.data.checks import DatasetError
from keras_srnet.data.dataset import PairDataset, load_dataset
from keras_srnet.data.decoding import ImageError

__all__ = ["Augmentation", "DatasetError", "ImageError", "PairDataset", "load_dataset"]

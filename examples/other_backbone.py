"""Builds a model of your own from the layers: python other_backbone.py my_data mine.keras

`keras_srnet.SRNet(backbone)` does the same in one call, with the paper's widths.
"""

import argparse

import keras

import keras_srnet
from keras_srnet.layers import LateralFusion, SaliencyHead, SRUnit

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset", help="a folder with images/ and masks/")
parser.add_argument("output", help="a .keras file")
parser.add_argument("--weights", choices=["imagenet", "none"], default="imagenet")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--image-size", type=int, default=224)
options = parser.parse_args()

# This network takes RGB in 0..255, as `load_dataset` and `Predictor` give it.
base = keras.applications.MobileNetV3Small(
    (options.image_size, options.image_size, 3),
    include_top=False,
    weights=None if options.weights == "none" else options.weights,
)
for layer in base.layers:
    if isinstance(layer, keras.layers.BatchNormalization):
        layer.momentum = 0.9  # Keras's 0.999 leaves stale statistics after a short run.
taps = ["expanded_conv_project_bn", *(f"expanded_conv_{block}_add" for block in (2, 7, 10))]
*finer, x = (base.get_layer(name).output for name in taps)

for feature_map in reversed(finer):
    x = LateralFusion(48, lateral_filters=24)([feature_map, x])
for dilation_rate in (2, 1):
    x = SRUnit(32, dilation_rate)(x)
model = keras.Model(base.input, SaliencyHead()([x, base.input]))

model.compile("adam", keras_srnet.losses.CrossentropyIoU())
model.fit(
    keras_srnet.load_dataset(options.dataset, options.image_size, augment=True),
    epochs=options.epochs,
)
model.save(options.output)

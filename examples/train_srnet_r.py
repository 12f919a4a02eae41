"""Trains SRNet_R on every local GPU: python train_srnet_r.py my_data mine.keras"""

import argparse

import keras
import tensorflow as tf

import keras_srnet

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset", help="a folder with images/ and masks/")
parser.add_argument("output", help="a .keras file")
parser.add_argument("--backbone", choices=["resnet101", "resnet50"], default="resnet101")
parser.add_argument("--weights", choices=["imagenet", "none"], default="imagenet")
parser.add_argument("--backbone-weights", help="such as hf://timm/resnet50.a1_in1k")
parser.add_argument("--epochs", type=int, default=20)
parser.add_argument("--image-size", type=int, default=320)
options = parser.parse_args()

strategy = tf.distribute.MirroredStrategy()
train, val = keras_srnet.load_dataset(
    options.dataset,
    options.image_size,
    batch_size=8 * strategy.num_replicas_in_sync,
    augment=True,
    validation_split=0.1,
)
with strategy.scope():
    model = keras_srnet.SRNet_R(
        backbone=options.backbone,
        weights=None if options.weights == "none" else options.weights,
        backbone_weights=options.backbone_weights,
    )
    rate = keras.optimizers.schedules.CosineDecay(0.01, options.epochs * len(train))
    model.compile(
        keras.optimizers.SGD(rate, momentum=0.9),
        keras_srnet.losses.BalancedCrossentropy(),
        metrics=[keras_srnet.metrics.MaxFMeasure()],
    )
model.fit(train, validation_data=val, epochs=options.epochs)
model.save(options.output)

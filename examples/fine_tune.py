"""Fine-tunes the pretrained SRNet_Lite with plain Keras: python fine_tune.py my_data mine.keras"""

import argparse

import keras

import keras_srnet

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset", help="a folder with images/ and masks/")
parser.add_argument("output", help="a .keras file")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--image-size", type=int, help="default: the model's")
options = parser.parse_args()

model = keras_srnet.SRNet_Lite(image_size=options.image_size)
# A small dataset gives poor batch statistics, so the backbone keeps its own.
for layer in model.backbone.layers:
    if isinstance(layer, keras.layers.BatchNormalization):
        layer.trainable = False

train, val = keras_srnet.load_dataset(
    options.dataset, model.image_size, augment=True, validation_split=0.1
)
model.compile(
    keras.optimizers.Adam(1e-4),
    keras_srnet.losses.CrossentropyIoU(),
    metrics=[keras_srnet.metrics.MaxFMeasure(), keras_srnet.metrics.MeanAbsoluteError()],
)
keep_best = keras.callbacks.ModelCheckpoint(options.output, "val_mae", save_best_only=True)
model.fit(train, validation_data=val, epochs=options.epochs, callbacks=[keep_best])

"""Packs a trained model for the zoo, and prints the hashes for its record in srnet_runtime/zoo.py.

python tools/pack_weights.py runs/dino/model.keras srnet_dino.duts --int8 --litert 392 224
"""

import argparse
import hashlib

import keras_srnet
from keras_srnet.export import checking, tflite
from keras_srnet.models import packing
from srnet_runtime import zoo
from srnet_runtime.runners import LiteRTRunner

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a .keras file")
parser.add_argument("name", help="the zoo name, as architecture.data")
parser.add_argument("--int8", action="store_true", help="store large kernels in int8, not float16")
parser.add_argument(
    "--litert",
    nargs="+",
    type=int,
    metavar="SIZE",
    help="write a LiteRT file too; the model works at the first",
)
options = parser.parse_args()

model = keras_srnet.load_model(options.model)
if options.litert:
    model.image_size = options.litert[0]
paths = [zoo.DIRECTORY / f"{options.name}.npz"]
packing.save_packed(model, paths[0], options.int8)
if options.litert:
    packing.read_packed(paths[0]).load_into(model)  # Both files hold the rounded weights.
    quantize = "dynamic" if options.int8 else "float16"
    sizes = {f"size_{size}": (size, size) for size in options.litert}
    if len(sizes) == 1:  # Apps know the file by the signature that an export has.
        (side,) = options.litert
        sizes = {tflite.SIGNATURE: (side, side)}
    paths.append(zoo.DIRECTORY / f"{options.name}.tflite")
    paths[1].write_bytes(tflite.convert(model, sizes, quantize))
    for size in options.litert:
        checking.compare(model, LiteRTRunner(paths[1], size), *tflite.CHECKS[quantize])
for path in paths:
    print(f'"{path.suffix}": "{hashlib.sha256(path.read_bytes()).hexdigest()}",')

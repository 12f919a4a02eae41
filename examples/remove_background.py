"""Cuts out a photo's subject: python remove_background.py photo.jpg cutout.png"""

import argparse

import keras_srnet

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo")
parser.add_argument("output", help="a PNG file")
parser.add_argument("--background", help="a colour, `blur` or a photo")
options = parser.parse_args()

predictor = keras_srnet.Predictor()
predictor.cutout(options.photo, options.background).save(options.output)

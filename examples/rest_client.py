"""Asks TF Serving for a mask or a cut-out over REST, with the standard library alone."""

import argparse
import base64
import json
import sys
import urllib.error
import urllib.request
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", type=Path)
parser.add_argument("output", type=Path, help="a PNG file")
parser.add_argument("--url", default="http://localhost:8501/v1/models/srnet")
parser.add_argument("--cutout", action="store_true")
options = parser.parse_args()

body = {
    "signature_name": "cutout" if options.cutout else "serving_default",
    "instances": [{"image_bytes": {"b64": base64.b64encode(options.photo.read_bytes()).decode()}}],
}
try:
    with urllib.request.urlopen(
        f"{options.url}:predict", json.dumps(body).encode(), 60
    ) as response:
        (prediction,) = json.load(response)["predictions"]
except urllib.error.HTTPError as error:
    sys.exit(error.read().decode())
options.output.write_bytes(base64.b64decode(prediction["b64"]))

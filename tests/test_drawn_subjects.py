"""The zoo's models on pictures that are not snapshots."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from srnet_runtime import Predictor


def box(draw):
    draw.rectangle((150, 130, 520, 340), "steelblue")


def plate(draw):
    draw.rounded_rectangle((140, 70, 500, 410), 20, "dimgrey")
    for x in (230, 320, 410):
        for y, radius in ((140, 18), (230, 26), (330, 34)):
            draw.circle((x, y), radius, (0, 0, 0, 0))


def logo(draw):
    draw.regular_polygon((110, 240, 70), 6, fill="darkgreen")
    draw.text((195, 240), "Meadow", "darkgreen", ImageFont.load_default(110), "lm", stroke_width=3)


def figure(draw):
    for corners, fill in [
        ((255, 290, 312, 450), "navy"),
        ((328, 290, 385, 450), "navy"),
        ((195, 130, 245, 270), "white"),
        ((395, 130, 445, 270), "white"),
        ((245, 120, 395, 295), "white"),
        ((275, 35, 365, 122), "wheat"),
    ]:
        draw.rounded_rectangle(corners, 16, fill, "black", 3)


def small(draw):
    draw.circle((400, 200), 18, "crimson")


@pytest.mark.parametrize("name", ["srnet_dino.duts", "srnet_lite.duts"])
@pytest.mark.parametrize(
    ("subject", "least"), [(box, 0.95), (plate, 0.95), (logo, 0.85), (figure, 0.95), (small, 0.85)]
)
def test_a_drawn_subject_is_cut_out_of_white(name, subject, least):
    cutout, photo = Image.new("RGBA", (640, 480)), Image.new("RGB", (640, 480), "white")
    subject(ImageDraw.Draw(cutout))
    photo.paste(cutout, mask=cutout)
    truth, found = (np.asarray(x)[..., 3] > 127 for x in (cutout, Predictor(name).cutout(photo)))
    assert (truth & found).sum() / (truth | found).sum() > least

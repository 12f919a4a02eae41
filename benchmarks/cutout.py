"""How well cut-outs match the truth, and what each step adds.

python benchmarks/cutout.py DATASET

DATASET holds photos and masks that the model was not trained on. docs/cutouts.md describes the
pictures that are made of them, and the measures.
"""

import argparse
import functools
from collections import defaultdict

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from serving import Server

from srnet_runtime import zoo
from srnet_runtime.cutout import matting
from srnet_runtime.cutout.filters import box_mean
from srnet_runtime.cutout.islands import find_islands
from srnet_runtime.cutout.subject import find_subject
from srnet_runtime.datasets.layouts import find_dataset
from srnet_runtime.images.photos import network_input, read_photo
from srnet_runtime.runners import open_runner

BICUBIC = Image.Resampling.BICUBIC


def methods(network):
    """The ways to get from an RGB image to an RGBA cut-out, by name."""

    def mask_as_alpha(image):
        return Image.merge("RGBA", [*image.split(), matting.to_grey(network(image), image.size)])

    return {
        "the mask as alpha": mask_as_alpha,
        "refine=False": lambda image: find_subject(read_photo(image), network, False).image,
        "no second look": lambda image: matting.cut_out(image, network(image)),
        "default": lambda image: find_subject(read_photo(image), network, True).image,
    }


def remembering_network(model, image_size):
    """A network that the methods can share, without running twice on the same picture."""
    runner = open_runner(model, image_size)

    @functools.lru_cache(4)
    def run(pixels):
        output = runner(np.frombuffer(pixels, np.float32).reshape(1, *runner.size, 3))
        return output[0, ..., 0].clip(0, 1)

    return lambda image: run(network_input(image, runner.size).tobytes())


def composite(photo, mask, backdrop, scale):
    """The subject, enlarged, amid a backdrop. Returns the picture, its alpha and its colours."""
    size = photo.width * scale, photo.height * scale
    # Shrunk a little, since the photo's own edge pixels hold its old background.
    inner = mask.filter(ImageFilter.MinFilter(3)).filter(ImageFilter.GaussianBlur(1))
    solid = inner.resize(size, BICUBIC).point(lambda level: 255 * (level > 127))
    left, top = (size[0] - backdrop.width) // 2, (size[1] - backdrop.height) // 2
    frame = left, top, left + backdrop.width, top + backdrop.height
    alpha = solid.crop(frame).filter(ImageFilter.GaussianBlur(scale / 3))
    subject = photo.resize(size, BICUBIC).crop(frame)
    return Image.composite(subject, backdrop, alpha), alpha, subject


def composites(photo, mask, other, plain):
    """A large and a small subject, on the other photo out of focus or on a pale gradient."""
    if plain:
        backdrop = other.resize((2, 2)).point(lambda level: level // 2 + 120)
    else:
        backdrop = other.filter(ImageFilter.GaussianBlur(8))
    for kind, frame, scale in (("Large subjects", 3, 3), ("Small subjects", 5, 1)):
        size = photo.width * frame, photo.height * frame
        yield kind, composite(photo, mask, backdrop.resize(size, BICUBIC), scale)


def near_edge(binary, radius):
    share = box_mean(binary.astype(np.float32), radius)
    return (share > 1e-4) & (share < 1 - 1e-4)


def covered(binary, other):
    """The areas of the islands in `binary`, and whether `other` covers half of each."""
    islands = find_islands(binary)
    pixels = islands.pixels(np.ones(len(islands.areas), bool))
    shared = np.bincount(islands.labels.repeat(islands.lengths), other[pixels])
    return islands.areas, 2 * shared >= islands.areas


class Truth:
    """A picture's true alpha, and perhaps its subject's true colours."""

    def __init__(self, alpha, colours=None):
        self.alpha, self.colours = np.asarray(alpha, np.float32) / 255, colours
        self.solid = self.alpha > 0.5
        left, top, right, bottom = alpha.getbbox()
        self.diagonal = np.hypot(right - left, bottom - top)
        self.tolerance = max(1, round(self.diagonal / 400))
        self.outline = near_edge(self.solid, 1) & self.solid
        self.near_outline = near_edge(self.solid, self.tolerance)
        self.band = near_edge(self.solid, max(1, round(self.diagonal / 100)))

    def scores(self, cutout):
        alpha = np.asarray(cutout.getchannel("A"), np.float32) / 255
        solid, error = alpha > 0.5, np.abs(alpha - self.alpha)
        outline = near_edge(solid, 1) & solid
        precision = (outline & self.near_outline).sum() / max(1, outline.sum())
        recall = (self.outline & near_edge(solid, self.tolerance)).sum() / self.outline.sum()
        scores = {
            "MAE": error.mean(),
            "boundary F": 2 * precision * recall / max(precision + recall, 1e-9),
            "edge error": error[self.band].mean(),
        }
        if self.colours is not None:
            # What a viewer sees of a wrong colour: in soft edges, weighted by alpha.
            soft = (self.alpha > 0.05) & (self.alpha < 0.95)
            found, true = (np.asarray(image)[soft][:, :3] / 255 for image in (cutout, self.colours))
            wrong = np.abs(found - true).mean(axis=1) @ alpha[soft]
            return scores | {"colour error": wrong / max(alpha[soft].sum(), 1)}
        small = 0.01 * solid.sum()
        for name, binary in (("solid specks", solid), ("any specks", alpha > 0)):
            areas, real = covered(binary, self.solid)
            scores[name] = (~real & (areas < small)).any()
        areas, real = covered(~solid, ~self.solid)
        true_areas, found = covered(~self.solid, ~solid)
        return scores | {
            "false holes": (~real & (areas < small)).any(),
            "parts found": covered(self.solid, solid)[1].sum(),
            "holes found": (found & (true_areas < small)).sum(),
        }


def transparency_scores(photo, mask, cut):
    """Whether a cut-out picture keeps its subject, and the MAE of a photo in transparent frames."""

    def alpha_after(picture, alpha):
        return np.asarray(cut(Image.merge("RGBA", [*picture.split(), alpha])).getchannel("A")) / 255

    truth, (width, height) = np.asarray(mask) / 255, photo.size
    rounded, margins = Image.new("L", photo.size), (-60, -60, width + 60, height + 60)
    ImageDraw.Draw(rounded).rounded_rectangle((0, 0, width, height), min(photo.size) // 5, 255)
    opaque = Image.new("L", photo.size, 255)
    padded = alpha_after(photo.crop(margins), opaque.crop(margins))[60:-60, 60:-60]
    return {
        "cut-outs that lose a tenth": alpha_after(photo, mask).sum() < 0.9 * truth.sum(),
        "MAE, opaque": np.abs(alpha_after(photo, opaque) - truth).mean(),
        "MAE, margins": np.abs(padded - truth).mean(),
        "MAE, round corners": np.abs(alpha_after(photo, rounded) - truth * rounded / 255).mean(),
    }


def measure(ways, pairs, composite_count):
    """Each picture's scores, by table and row."""
    tables = defaultdict(lambda: defaultdict(list))
    for index, pair in enumerate(pairs):
        photo, mask = pair.read_photo().on_white(), pair.read_mask().image
        cases = [("Photos", (photo, mask, None))]
        if index < composite_count:
            other = pairs[index - 1].read_photo().on_white()
            cases += composites(photo, mask, other, plain=index % 2)
            scores = transparency_scores(photo, mask, ways["default"])
            tables["Pictures with transparency"]["default"].append(scores)
        for kind, (picture, alpha, colours) in cases:
            if alpha.getextrema()[0] < 128 <= alpha.getextrema()[1]:
                truth = Truth(alpha, colours)
                for name, cut in ways.items():
                    tables[kind][name].append(truth.scores(cut(picture)))
    return tables


def print_table(title, rows):
    columns = list(next(iter(rows.values()))[0])
    print(f"\n| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, scores in rows.items():
        means = (np.mean([found[column] for found in scores]) for column in columns)
        print(f"| {name} | {' | '.join(f'{mean:.4f}' for mean in means)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--model", default=zoo.DEFAULT_MODEL)
    parser.add_argument("--image-size", type=int)
    parser.add_argument("--photos", type=int, help="use at most this many pairs")
    parser.add_argument("--composites", type=int, default=40)
    parser.add_argument("--served", action="store_true", help="add TF Serving's cut-out")
    options = parser.parse_args()
    pairs = find_dataset(options.dataset).pairs
    pairs = [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))[: options.photos]]
    ways = methods(remembering_network(options.model, options.image_size))
    if options.served:
        ways["served"] = Server(options.model, options.image_size).cut_out
    for kind, rows in measure(ways, pairs, options.composites).items():
        print_table(f"{kind} ({len(rows['default'])})", rows)

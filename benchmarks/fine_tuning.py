"""Whether the default fine-tune harms a task that a model does, and learns one that it fails.

python benchmarks/fine_tuning.py SOD DUTS-TR -o runs/tuning [--model M] [--image-size N]
    [--pairs 20 50 200] [--tasks as_it_is animals_only]

The first task is SOD as it is. The second is "animals only": DUTS-TR's photos of animal synsets
keep their masks, and as many others get empty ones. Each is scored on 100 pairs that no run sees.
"""

import argparse
from pathlib import Path

import numpy as np

from keras_srnet import Predictor, training
from srnet_runtime import zoo
from srnet_runtime.datasets.layouts import find_dataset
from srnet_runtime.evaluation import Scores

UNSEEN = 100


def shuffled(pairs):
    return [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))]


def arrays(pair, keep=True):
    return np.asarray(pair.read_photo().on_white()), np.asarray(pair.read_mask().image) * keep


def as_it_is(folder, count):
    return [arrays(pair) for pair in shuffled(find_dataset(folder).pairs)[:count]]


def animals_only(folder, count):
    pairs = shuffled(find_dataset(folder).pairs)
    animals = [pair for pair in pairs if "n01" < pair.name < "n0267"]
    others = [pair for pair in pairs if pair.name > "n0267"]
    return [arrays((others, animals)[i % 2][i // 2], keep=bool(i % 2)) for i in range(count)]


# Each task's pairs, and the argument that names their folder.
TASKS = {"as_it_is": (as_it_is, "sod"), "animals_only": (animals_only, "duts")}


def scored(model, image_size, pairs):
    predictor, scores = Predictor(model, image_size=image_size), Scores()
    for photo, mask in pairs:
        scores.update(np.asarray(predictor.mask_image(photo)), mask)
    return "{max_f:.3f} / {mae:.3f}".format(**scores.summary())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sod")
    parser.add_argument("duts")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--model", default=zoo.DEFAULT_START)
    parser.add_argument("--image-size", type=int)
    parser.add_argument("--pairs", nargs="+", type=int, default=[20, 50, 200])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    options = parser.parse_args()
    size = options.image_size
    for name in options.tasks:
        read, folder = TASKS[name]
        pairs = read(getattr(options, folder), UNSEEN + max(options.pairs))
        unseen = pairs[:UNSEEN]
        print(f"{name}: the start has {scored(options.model, size, unseen)}", flush=True)
        for count in options.pairs:
            data = tuple(zip(*pairs[UNSEEN : UNSEEN + count], strict=True))
            run = options.output / f"{name}-{count}"
            best = training.train(data, run, options.model, verbose=0, image_size=size)
            print(f"  after {count} pairs: {scored(best, size, unseen)}", flush=True)


if __name__ == "__main__":
    main()

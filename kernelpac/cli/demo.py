"""``kernelpac demo``: all three jobs on the digits that come with scikit-learn."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
from sklearn.datasets import load_digits

from kernelpac.cli.array_source import from_array
from kernelpac.cli.cluster import cluster
from kernelpac.cli.feature_choice import chosen_features
from kernelpac.cli.image_rows import described
from kernelpac.cli.outcome import Outcome
from kernelpac.cli.spectrum import gaussian_spectrum
from kernelpac.cli.train import train


def run(args: Namespace) -> Outcome:
    """The classifier's results, with the clusters and the spectrum in sub-folders."""
    digits = load_digits()
    images = np.rint(digits.images * 255 / 16).astype(np.uint8)
    data = from_array("scikit-learn's digits", images, digits.target)
    data = described(data, chosen_features(args, data.source, images))
    shared = {"seed": args.seed, "confidence": args.confidence}
    classifier = train(data, "holdout", companion=True, **shared)
    parts = {
        "cluster": cluster(data, 10, **shared)[0],
        "spectrum": gaussian_spectrum(data, 6, gamma=None, standardize=False, **shared),
    }
    return replace(classifier, command="demo", parts=parts)

"""``kernelpac demo``: all three jobs on the digits that come with scikit-learn."""

from argparse import Namespace
from dataclasses import replace

import numpy as np
from sklearn.datasets import load_digits

from kernelpac.cli.cluster import cluster
from kernelpac.cli.dataset import chosen_features, from_array
from kernelpac.cli.outcome import Outcome
from kernelpac.cli.spectrum import spectrum
from kernelpac.cli.train import train


def run(args: Namespace) -> Outcome:
    """The classifier's results, with the clusters and the spectrum in sub-folders."""
    digits = load_digits()
    images = np.rint(digits.images * 255 / 16).astype(np.uint8)
    data = from_array("scikit-learn's digits", images, digits.target, chosen_features(args))
    shared = {"seed": args.seed, "confidence": args.confidence}
    classifier = train(data, "holdout", companion=True, **shared)
    parts = {
        "cluster": cluster(data, 10, **shared)[0],
        "spectrum": spectrum(data, 6, "gaussian", None, **shared),
    }
    return replace(classifier, command="demo", parts=parts)

"""Files for timing the jobs. Each function writes one into the working folder, and returns its name."""

from pathlib import Path

import data_sets
import numpy as np
import pandas as pd
from PIL import Image
from skimage.data import astronaut
from sklearn.datasets import make_blobs


def customers(n_rows: int, target: str) -> str:
    """Eight numbers and four categories. The target is "spend", a number, or "leaves", a class."""
    rng = np.random.default_rng(n_rows)
    numbers = rng.normal(size=(n_rows, 8))
    table = pd.DataFrame(numbers.round(3)).add_prefix("measure_")
    for name in ("plan", "region", "channel", "payment"):
        table[name] = rng.choice(["basic", "plus", "gold", "other"], n_rows)
    signal = numbers[:, 0] * numbers[:, 1] + np.sin(2 * numbers[:, 2]) + (table["plan"] == "gold")
    spend = signal + rng.normal(scale=0.5, size=n_rows)
    table[target] = spend.round(3) if target == "spend" else np.where(spend > 0.5, "yes", "no")
    return _saved(table, f"customers-{n_rows}.csv")


def genes() -> str:
    """200 rows of 20,000 columns, a tenth of which differ between two classes."""
    rng = np.random.default_rng(0)
    is_ill = rng.integers(2, size=200)
    levels = rng.normal(size=(200, 20_000))
    levels[:, ::10] += 0.3 * is_ill[:, None]
    table = pd.DataFrame(levels.round(4)).add_prefix("gene_")
    return _saved(table.join(pd.Series(np.where(is_ill, "ill", "well"), name="state")), "genes.csv")


def answers(n_rows: int) -> str:
    """Another classifier's guesses among five classes, most of them right."""
    rng = np.random.default_rng(0)
    labels, others = rng.choice(list("abcde"), (2, n_rows))
    guesses = np.where(rng.random(n_rows) < 0.9, labels, others)
    return _saved(pd.DataFrame({"label": labels, "guess": guesses}), f"answers-{n_rows}.csv")


def blobs(n_rows: int, k: int) -> str:
    rows = make_blobs(n_rows, 20, centers=k, cluster_std=3, random_state=0)[0]
    return _saved(pd.DataFrame(rows.round(4)).add_prefix("measure_"), f"blobs-{n_rows}.csv")


def factors(n_rows: int, n_columns: int) -> str:
    """An array with three factors, and heavy-tailed noise."""
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, n_columns))
    name = f"factors-{n_rows}.npy"
    np.save(name, shared + rng.standard_t(8, (n_rows, n_columns)))
    return name


def fashion_folder(n_images: int, data: Path) -> str:
    name = f"fashion-{n_images}"
    pictures, classes = data_sets.images("Fashion-MNIST", data)[:2]
    for at in range(n_images):
        path = Path(name, f"class-{classes[at]}", f"{at}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pictures[at]).save(path)
    return name


def photo(side: int) -> str:
    name = f"photo-{side}.jpg"
    Image.fromarray(astronaut()).resize((side, side)).save(name)
    return name


def _saved(table: pd.DataFrame, name: str) -> str:
    table.to_csv(name, index=False)
    return name

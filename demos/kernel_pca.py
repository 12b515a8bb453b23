"""Two uses of kernel PCA from scikit-learn's gallery, with only the estimator changed.

It unfolds two rings so that a line parts them, and it removes noise from digits.
"""

import numpy as np
from figure_file import save
from matplotlib.figure import Figure
from sklearn.datasets import load_digits, make_circles
from sklearn.decomposition import KernelPCA
from sklearn.model_selection import train_test_split

from kernelpac import KernelSpectrum

SHOWN_DIGITS = 12


def both(n_components, gamma):
    """Their estimator, and ours in its place."""
    shared = {"kernel": "rbf", "gamma": gamma, "random_state": 0}
    return {
        "KernelPCA": KernelPCA(n_components, fit_inverse_transform=True, alpha=0.1, **shared),
        "KernelSpectrum": KernelSpectrum(n_components, center=True, **shared),
    }


figure = Figure(figsize=(10, 8), layout="constrained")
top, bottom = figure.subfigures(2, 1, height_ratios=(3, 4))

X, ring = make_circles(1000, factor=0.3, noise=0.05, random_state=0)
train, test, _, test_ring = train_test_split(X, ring, random_state=0)
models = both(2, gamma=10)
panels = {"new rows": test} | {name: model.fit(train).transform(test) for name, model in models.items()}
for axes, (title, points) in zip(top.subplots(1, 3), panels.items(), strict=True):
    axes.scatter(*points.T, c=test_ring, cmap="coolwarm", s=10)
    axes.set_title(title)
print(models["KernelSpectrum"].certificate_)

clean_train, clean = train_test_split(load_digits().data / 16, train_size=1000, random_state=0)
rng = np.random.default_rng(0)
noisy_train = clean_train + rng.normal(scale=0.25, size=clean_train.shape)
noisy = clean + rng.normal(scale=0.25, size=clean.shape)
strips = {"clean": clean, "noisy": noisy}
for name, model in both(30, gamma=0.02).items():
    strips[name] = model.fit(noisy_train).inverse_transform(model.transform(noisy))
for axes, (name, digits) in zip(bottom.subplots(4, 1), strips.items(), strict=True):
    axes.imshow(np.hstack(digits[:SHOWN_DIGITS].reshape(-1, 8, 8)), cmap="gray_r", vmin=0, vmax=1)
    axes.set_title(f"{name}: mean squared error {np.mean((digits - clean) ** 2):.3f}", fontsize=10)
    axes.set_axis_off()
save(figure, "kernel_pca")

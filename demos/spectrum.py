"""Bracket the eigenvalues of a Gaussian kernel on Gaussian data, where they are known exactly."""

import numpy as np
from figure_file import save
from matplotlib.figure import Figure

from kernelpac import KernelSpectrum

GAMMA, COUNT = 1.0, 6
ranks = np.arange(1, COUNT + 1)
# On N(0, 1) the eigenvalues fall geometrically, and they add up to k(x, x) = 1.
ratio = GAMMA / (0.25 + GAMMA + np.sqrt(1 / 16 + GAMMA / 2))
exact = (1 - ratio) * ratio ** (ranks - 1)

figure = Figure(figsize=(7, 4.5), layout="constrained")
axes = figure.subplots()
for shift, n in ((-0.2, 500), (0.0, 5000), (0.2, 50_000)):
    X = np.random.default_rng(0).standard_normal((n, 1))
    model = KernelSpectrum(COUNT, gamma=GAMMA, n_basis=100, random_state=0).fit(X)
    lower, upper = model.certificate_.lower, model.certificate_.upper
    print(model.certificate_)
    axes.bar(ranks + shift, upper - lower, 0.17, lower, label=f"95% band from {n:,} rows")
axes.hlines(exact, ranks - 0.38, ranks + 0.38, color="black", linewidth=1, label="exact")
axes.set(xlabel="component", ylabel="eigenvalue", ylim=(0, 0.65), title="Certified kernel spectrum")
axes.legend(frameon=False)
save(figure, "spectrum")

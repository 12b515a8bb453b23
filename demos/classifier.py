"""Certify a classifier in two ways, and check each bound against a large fresh sample."""

import numpy as np
from figure_file import save
from matplotlib.figure import Figure
from sklearn.datasets import make_moons

from kernelpac import MarginSVC
from kernelpac.certificates.base import rounded_up

X, y = make_moons(3000, noise=0.2, random_state=0)
fresh_X, fresh_y = make_moons(20_000, noise=0.2, random_state=1)
grid = np.stack(np.meshgrid(np.linspace(-1.7, 2.7, 120), np.linspace(-1.2, 1.7, 90)))

figure = Figure(figsize=(10, 4.2), layout="constrained")
for axes, method in zip(figure.subplots(1, 2), ("holdout", "margin"), strict=True):
    model = MarginSVC(certificate=method, random_state=0).fit(X, y)
    print(model.certificate_)
    scores = model.decision_function(grid.reshape(2, -1).T).reshape(grid.shape[1:])
    axes.scatter(*X.T, c=y, cmap="tab10", vmax=9, s=5, linewidths=0)
    axes.contour(*grid, scores, levels=[0], colors="black")
    bound, error = rounded_up(100 * model.certificate_.bound), 1 - model.score(fresh_X, fresh_y)
    title = f'certificate="{method}": error at most {bound}%\nerror on 20,000 fresh points: {error:.1%}'
    axes.set(title=title, xticks=[], yticks=[])
save(figure, "classifier")

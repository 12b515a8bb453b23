"""Estimate a covariance from heavy-tailed data, beside the sample covariance and MinCovDet."""

import numpy as np
from figure_file import save
from matplotlib.figure import Figure
from sklearn.covariance import EmpiricalCovariance, MinCovDet

from kernelpac import RobustCovariance

FREEDOM, D, RUNS, FEW, MANY = 5, 6, 30, 300, 10_000
ranks = np.arange(1, D + 1)
truth = 1 / ranks
rng = np.random.default_rng(0)


def student(n: int) -> np.ndarray:
    """Multivariate Student rows whose covariance is diag(truth)."""
    return rng.standard_normal((n, D)) * np.sqrt(truth * (FREEDOM - 2) / rng.chisquare(FREEDOM, (n, 1)))


robust = RobustCovariance(kurtosis_bound=3 * (FREEDOM - 2) / (FREEDOM - 4), random_state=0)
# MinCovDet describes the bulk of the rows, so it is steady but too small when the tails are real.
estimators = {
    "sample covariance": EmpiricalCovariance(),
    "MinCovDet": MinCovDet(random_state=0),
    "RobustCovariance": robust,
}
samples = [student(FEW) for _ in range(RUNS)]
X = student(MANY)

figure = Figure(figsize=(10, 4.2), layout="constrained")
left, right = figure.subplots(1, 2)
for at, (name, estimator) in enumerate(estimators.items()):
    errors = [np.sum((estimator.fit(rows).covariance_ - np.diag(truth)) ** 2) for rows in samples]
    print(f"{name}: mean squared error {np.mean(errors):.3f}, worst {max(errors):.3f}")
    left.plot(at + np.linspace(-0.2, 0.2, RUNS), errors, ".", color=f"C{at}")
    left.hlines(np.mean(errors), at - 0.3, at + 0.3, color="black")
    values = np.linalg.eigvalsh(estimator.fit(X).covariance_)[::-1]
    right.plot(ranks + 0.15 * (at - 1), values, "o", color=f"C{at}", markersize=4, label=name)

certificate = robust.certificate_
print(certificate)
left.set_xticks(range(len(estimators)), list(estimators))
left.set(yscale="log", ylabel="squared error", title=f"{RUNS} samples of {FEW} rows, and their mean error")
right.bar(
    ranks, certificate.upper - certificate.lower, 0.6, certificate.lower, color="#dbe8d4", label="95% band"
)
right.hlines(truth, ranks - 0.3, ranks + 0.3, color="black", linewidth=1, label="true")
right.set(xlabel="component", ylabel="eigenvalue", ylim=0, title=f"One sample of {MANY:,} rows")
right.legend(frameon=False)
figure.suptitle(f"Student's t with {FREEDOM} degrees of freedom")
save(figure, "heavy_tails")

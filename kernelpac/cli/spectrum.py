"""``kernelpac spectrum``: a kernel's leading eigenvalues, with intervals."""

from argparse import Namespace
from functools import partial

from kernelpac.cli.dataset import Dataset, read_for_fitting
from kernelpac.cli.errors import blamed_on
from kernelpac.cli.outcome import Outcome
from kernelpac.estimators.kernel_spectrum import KernelSpectrum
from kernelpac.reports.spectrum import spectrum_lines, spectrum_report

# The basis grows with the count, and the work as its cube.
MOST_EIGENVALUES = 1000


def run(args: Namespace) -> Outcome:
    """Estimate the spectrum of DATA."""
    if args.k > MOST_EIGENVALUES:
        raise ValueError(f"-k {args.k} is above the limit of {MOST_EIGENVALUES} eigenvalues. Lower it.")
    data = read_for_fitting(args, labels="ignored")
    return spectrum(data, args.k, args.kernel, args.gamma, seed=args.seed, confidence=args.confidence)


def spectrum(
    data: Dataset, k: int, kernel: str, gamma: float | None, *, seed: int, confidence: float
) -> Outcome:
    """Fit ``k`` eigenvalues. Without ``gamma``, the data set the bandwidth."""
    model = KernelSpectrum(k, kernel=kernel, gamma=gamma or "auto", confidence=confidence, random_state=seed)
    with blamed_on(data.source):
        model.fit(data.rows)
    certificate, estimates = model.certificate_, model.eigenvalues_
    scores = None if data.images is None else model.transform(data.rows)
    table = zip(certificate.lower.tolist(), estimates.tolist(), certificate.upper.tolist(), strict=True)
    return Outcome(
        command="spectrum",
        data=data,
        certificate=certificate,
        lines=spectrum_lines(certificate),
        details={
            "seed": seed,
            "kernel": kernel,
            "gamma": model.gamma_,
            "eigenvalues": estimates.tolist(),
            "n_separated": certificate.n_separated,
        },
        report=partial(spectrum_report, certificate, estimates, data.shown, scores),
        model=data.deployable("spectrum", model),
        tables={"spectrum.csv": (("lower", "estimate", "upper"), table)},
    )

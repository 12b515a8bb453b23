"""What the spectrum of a covariance tells its reader, in the terminal and on the page alike."""

import math

from kernelpac.certificates.base import percent_down, percent_up, rounded_down, rounded_up
from kernelpac.certificates.spectra.covariance import CovarianceCertificate
from kernelpac.reports.components import columns_behind, columns_of_factors
from kernelpac.reports.covariance_findings import CovarianceFindings
from kernelpac.reports.page import next_line, percent
from kernelpac.reports.prediction_account import Account
from kernelpac.reports.spectrum import nothing_certified

# As many moved rows as one sentence can name.
_NAMED_ROWS = 5
# The terminal names the columns behind this many components.
_NAMED_COMPONENTS = 3
# Limits on a share that rule out less than a tenth of what is possible are vacuous, as for an eigenvalue.
_MAX_WIDTH_SHARE = 0.9


def covariance_account(findings: CovarianceFindings) -> Account:
    """The result, the guarantee and the next step."""
    return Account(
        _finding(findings), _guarantee(findings.certificate, _n_leading(findings)), _next_step(findings)
    )


def covariance_lines(findings: CovarianceFindings, account: Account) -> list[str]:
    """The findings for a terminal, to follow the guarantee."""
    return [
        *(factors_in_words(findings) or components_in_words(findings, _NAMED_COMPONENTS)),
        *_combinations(findings),
        *gaps_in_words(findings),
        *moved_rows(findings),
        next_line(account.next_step),
    ]


def components_in_words(findings: CovarianceFindings, most: int) -> list[str]:
    """The share and the columns of each component that the headline counts, and of the two in the plot."""
    if findings.columns is None or len(findings.columns) < 2:
        return []
    count = min(max(findings.rank, 2), findings.n_spanned, most)
    return [
        f"Component {at + 1}, {_share(findings.estimates[at] / findings.total)}: "
        f"{columns_behind(findings.components[at], findings.columns)}."
        for at in range(count)
    ]


def factors_in_words(findings: CovarianceFindings) -> list[str]:
    """The columns of each factor, unless one column's units hide the factors from the components."""
    if findings.columns is None or findings.factors is None or findings.dominant_column is not None:
        return []
    names = columns_of_factors(findings.factors, findings.columns)
    return [f"Factor {number}: {columns}." for number, columns in enumerate(names, start=1)]


def gaps_in_words(findings: CovarianceFindings) -> list[str]:
    """How many cells are empty, and what became of them."""
    if not findings.n_gaps:
        return []
    count = f"{findings.n_gaps:,} of {findings.rows.size:,}"
    return [f"Empty cells: {count}. The estimates use all the others, and drop no row."]


def moved_rows(findings: CovarianceFindings) -> list[str]:
    """If far rows cost an upper limit, a sentence that names the farthest of those which the cap moves."""
    count = int(findings.is_capped.sum())
    if not count or not (findings.certificate.contradicted.any() or findings.has_capped_spreads):
        return []
    names = [
        row["tile"].name + ("" if row["column"] is None else f" (in {row['column']!r})")
        for row in findings.described_rows(findings.capped_rows[:_NAMED_ROWS])
    ]
    which = ":" if count <= _NAMED_ROWS else ". The farthest are"
    return [f"The cap moves {count:,} of these {findings.items.noun}{which} {'; '.join(names)}."]


def _finding(findings: CovarianceFindings) -> str:
    """How many factors there seem to be, and how much of which variance their components explain."""
    rank = findings.rank
    of_columns = f" of {findings.some_columns}" if findings.some_columns else ""
    if len(findings.variances) == 1 or findings.total <= 0:
        whose = f", in {findings.some_columns}" if findings.some_columns else ""
        return f"The standard deviation is about {math.sqrt(findings.variances.sum()):.3g}{whose}."
    factors = {0: "no factor", 1: "one factor"}.get(rank, f"{rank} factors")
    shown = _n_leading(findings)
    share = _share(findings.estimates[:shown].sum() / findings.total)
    leading = "component explains" if shown == 1 else f"{shown} components explain"
    return (
        f"By an estimate, the {'images' if findings.columns is None else 'columns'} share {factors}. "
        f"The first {leading} {share} of the variance{of_columns}."
    )


def _n_leading(findings: CovarianceFindings) -> int:
    """How many components the headline and the guarantee speak of."""
    return min(max(findings.rank, 1), len(findings.estimates))


def _share(share: float) -> str:
    return "over 99.9%" if share > 0.999 else f"about {percent(share)}"


def _guarantee(certificate: CovarianceCertificate, count: int) -> str:
    """The limits on the share of the first ``count`` components, or else those on an eigenvalue."""
    if certificate.vacuous:
        return nothing_certified(certificate)
    lower = certificate.explained_lower
    upper = certificate.explained_upper
    if lower is None or upper is None or certificate.n_columns <= count or certificate.contradicted.any():
        return str(certificate)
    # The first k of any d components explain between k/d and all of the variance.
    trivial = count / certificate.n_columns
    least = max(lower[count - 1], trivial)
    if upper[count - 1] - least > _MAX_WIDTH_SHARE * (1 - trivial):
        return f"That share is not certified: its limits are vacuous. {certificate}"
    subject = "the first component explains" if count == 1 else f"the first {count} components explain"
    if certificate.n_above_rest == count == 1:
        subject = "one component stands above the rest, and explains"
    elif certificate.n_above_rest == count:
        subject = f"{count} components stand above the rest, and explain"
    sentences = [
        f"With {100 * certificate.confidence:.10g}% confidence, {subject} between "
        f"{percent_down(least)} and {percent_up(upper[count - 1])} of the variance, "
        f"{certificate.condition}."
    ]
    if certificate.capped_share is not None:
        sentences.append(f"The cap moves at most {percent_up(certificate.capped_share)} of the rows.")
    if certificate.period is not None:
        sentences.append("This describes that period, and is no forecast.")
    return " ".join([*sentences, *certificate.scope])


def _next_step(findings: CovarianceFindings) -> str:
    if findings.columns is None:
        return "see what each component means from the images at its two ends, in the report."
    if findings.dominant_column is not None:
        return "one column drowns out the others. If their units differ, run again with {standardize=True}."
    if moved_rows(findings):
        return "check the rows that the cap moves. If they are mistakes, correct them and run again."
    if len(findings.columns) == 1:
        return "give several columns of numbers, to find what they share."
    if not findings.rank:
        return "keep the columns as they are. They share too little for a few components to replace them."
    if findings.rank > len(findings.estimates):
        return f"run again with {{k={findings.rank}}}, to get a component for each factor."
    leading = "component_1" if findings.rank == 1 else f"the first {findings.rank} components"
    return f"take {leading} from scores.csv as a summary of each row. For new rows, use predict."


def _combinations(findings: CovarianceFindings) -> list[str]:
    condition = findings.certificate.condition
    lines = []
    spreads = [] if findings.spreads is None else findings.spreads.itertuples(index=False)
    for name, lower, estimate, upper, upper_capped in spreads:
        if upper > upper_capped:
            limits = (
                f"at least {rounded_down(lower)}; it is at most {rounded_up(upper_capped)} only {condition}"
            )
        else:
            limits = f"between {rounded_down(lower)} and {rounded_up(upper)}, {condition}"
        lines.append(f"The standard deviation of {name!r} is about {estimate:.3g}, and {limits}.")
    return lines

"""What every report shares: the facts of the run, and the way from a template to HTML."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from kernelpac import __version__
from kernelpac.certificates.base import Certificate, percent_down, percent_up, rounded_down, rounded_up
from kernelpac.notices import Spelling, as_flag_and_keyword, as_keyword, spelled
from kernelpac.reports.items import item_in_words

# All that float64 holds.
_MOST_DIGITS = 15


@dataclass(frozen=True)
class Run:
    """What was read, and what the user was told on the way."""

    source: str
    n_read: int
    described: str
    skipped: Sequence[tuple[str | int, str]] = ()
    notices: Sequence[str] = ()
    # Sub-folders that hold further reports.
    related: Sequence[str] = ()
    spelling: Spelling = as_keyword
    # Shown before all else.
    alarm: str | None = None
    # What to make of the certificate, such as a verdict.
    conclusion: str = ""
    # How a folder was understood.
    layout: str | None = None
    # The file's line for each row number.
    lines: Sequence[int] | None = None

    def option(self, remedy: str) -> str:
        """Text with options in braces, as this reader writes them."""
        return spelled(remedy, self.spelling)


def render(template: str, run: Run, certificate: Certificate | None, **context: object) -> str:
    """One self-contained page: the template's finding, then the certificate."""
    page = _environment().get_template(template)
    return page.render(
        run=run, certificate=certificate, sentence=sentence_of(certificate), version=__version__, **context
    )


def render_bare(template: str, **context: object) -> str:
    """A page that reports on no run."""
    return _environment().get_template(template).render(**context)


def refusal_report(certificate: Certificate, run: Run) -> str:
    """The page of a job whose rows support no figure: the cause and the remedy alone."""
    return render("refusal.html", run, certificate)


def sentence_of(certificate: Certificate | None) -> str:
    """The certificate as a sentence, or the sentence that there is none."""
    if certificate is None:
        return "This model was trained on every row, without a certificate, so its error is not certified."
    return str(certificate)


def next_line(step: str) -> str:
    """A summary's last line. Options stand in braces; its reader may be using either interface."""
    return f"Next: {spelled(step, as_flag_and_keyword)}"


def percent(share: float) -> str:
    """A measured share. Limits go through `percent_up` and `percent_down`."""
    return f"{100 * share:.3g}%"


def amount(value: float, spread: float = 0.0) -> str:
    """A measured amount in the user's units, to three digits, or down to a tenth of a finer ``spread``."""
    digits = 3
    if 0 < spread < abs(value) < math.inf:
        finest = math.floor(math.log10(spread)) - 1
        digits = min(max(digits, math.floor(math.log10(abs(value))) - finest + 1), _MOST_DIGITS)
    return f"{float(f'{value:.{digits}g}'):,.{_MOST_DIGITS}g}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("kernelpac.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        item_in_words=item_in_words,
        percent=percent,
        percent_up=percent_up,
        percent_down=percent_down,
        up=rounded_up,
        down=rounded_down,
        estimate=lambda value: f"{float(f'{value:.3g}'):.12g}",
        thousands=lambda n: f"{n:,}",
        confidence=lambda p: f"{100 * p:.10g}%",
    )
    return environment

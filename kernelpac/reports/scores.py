"""What `predict` tells the user about the scores of new rows."""

import numpy as np
import pandas as pd

from kernelpac.reports.items import Items
from kernelpac.reports.page import Run, render
from kernelpac.reports.prediction_account import Account
from kernelpac.reports.spectrum import component_ends
from kernelpac.reports.spectrum_plots import score_plot


def scores_account(scores: np.ndarray, n_capped: int, noun: str) -> Account:
    """The result, that it has no guarantee, and the next step."""
    n, k = scores.shape
    n_unscored = int(np.isnan(scores[:, 0]).sum())
    components = "1 component" if k == 1 else f"{k} components"
    finding = f"{noun.capitalize()} scored on the model's {components}: {n - n_unscored:,} of {n:,}."
    if n_unscored:
        finding += " The others have too many gaps."
    next_step = "take the scores from scores.csv."
    if n_capped:
        next_step += f" Where 'capped' is true, in {n_capped:,}, the item lies far from the training data."
    guarantee = "Scores are estimates: the model's certificate is about its eigenvalues alone."
    return Account(finding, guarantee, next_step)


def scores_report(
    account: Account,
    scores: np.ndarray,
    items: Items,
    other_columns: pd.DataFrame | None,
    is_centred: bool,
    run: Run,
) -> str:
    """The HTML page."""
    return render(
        "scores.html",
        run,
        None,
        account=account,
        score_plot=score_plot(scores, other_columns, is_centred=is_centred),
        noun=items.noun,
        ends=component_ends(items, scores) if len(scores) > 1 else [],
    )

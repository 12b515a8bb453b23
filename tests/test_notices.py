"""Notices belong to the call that raised them, and leave the program's warnings alone."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import kernelpac
from kernelpac.blocks import progress_to
from kernelpac.blocks.threads import map_in_threads
from kernelpac.notices import ReadingWarning, caught, warn


def test_the_innermost_listener_hears_and_with_none_it_is_a_warning():
    outer, inner = [], []
    with caught(outer.append):
        with pytest.raises(KeyError), caught(inner.append):  # noqa: PT012
            warn(ReadingWarning("inner"))
            raise KeyError
        warn(ReadingWarning("outer"))
    assert [str(notice) for notice in inner + outer] == ["inner", "outer"]
    with pytest.warns(ReadingWarning, match="alone") as shown:
        warn(ReadingWarning("alone"))
    assert shown[0].filename == __file__


def test_other_warnings_are_left_to_the_program():
    heard = []
    with pytest.warns(RuntimeWarning), caught(heard.append):
        np.log(np.zeros(1))
    assert not heard


def test_a_workers_notices_reach_its_call():
    heard = []
    with caught(heard.append):
        list(map_in_threads(lambda item: warn(ReadingWarning(str(item))), range(6), most=2))
    assert sorted(map(str, heard)) == list("012345")


def test_jobs_in_four_threads_each_keep_their_own_notices():
    def train(index):
        rng = np.random.default_rng(index)
        y = np.arange(60.0) % 2
        table = pd.DataFrame({"x": rng.normal(size=60) + 3 * y, f"y{index}": y})
        table.loc[:index, f"y{index}"] = np.nan
        result = kernelpac.train(table, target=f"y{index}", no_margin_bound=True)
        return [str(notice) for notice in result.notices]

    alone = [train(index) for index in range(4)]
    assert len({tuple(notices) for notices in alone}) == 4
    all_inside = threading.Barrier(4, timeout=60)

    def train_with_the_others(index):
        states = []

        def meet(*_):
            if not states:
                all_inside.wait()
            states.append((list(warnings.filters), warnings.showwarning))

        with progress_to(meet):
            return train(index), states[0]

    before = (list(warnings.filters), warnings.showwarning)
    with ThreadPoolExecutor(4) as pool:
        notices, during = zip(*pool.map(train_with_the_others, range(4)), strict=True)
    assert list(notices) == alone
    assert {show for _, show in during} == {before[1]}
    assert (warnings.filters, warnings.showwarning) == before

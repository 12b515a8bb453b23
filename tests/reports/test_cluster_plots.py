"""Where the marks of a clustering's plots go."""

import subprocess
import sys

import numpy as np

from kernelpac.reports.cluster_plots import scatter


def test_dots_fill_the_plot_though_a_column_lies_far_from_zero():
    plot = scatter(np.array([[2000.0, 5], [2020, 5]]), np.array([0, 1]), ("year", "constant"))
    first, second = plot["dots"]
    assert first[0] < 10
    assert second[0] > 90
    assert first[1] == second[1] == 50
    assert first[2] != second[2]


def test_the_jobs_that_cluster_need_no_matplotlib():
    program = "import sys, kernelpac.jobs.cluster, kernelpac.jobs.segment; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"

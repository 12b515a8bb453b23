"""Any classifier, with rules that keep a promise: abstain, never miss a class, or answer with a set."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from kernelpac.blocks import Rows, stage
from kernelpac.certificates import classification
from kernelpac.certificates.decision_bounds import Scored, Targets, certified_rules
from kernelpac.certificates.risk import RiskCertificate
from kernelpac.certificates.split import Budget, Split, count_draws, decision_pilot_size, split_rows
from kernelpac.core.kernels.familiarity import Familiarity
from kernelpac.estimators import inputs
from kernelpac.estimators.classification import any_model
from kernelpac.estimators.classification.labels import checked_labels, coded_classes, codes_among, listed
from kernelpac.estimators.classification.margin_svc import MarginSVC
from kernelpac.estimators.fitting import all_or_nothing
from kernelpac.notices import InputError, ScarceDataWarning, caught, warn

_FOLDS, _REHEARSAL_ROWS = 4, 3000

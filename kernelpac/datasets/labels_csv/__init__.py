"""labels.csv, which carries a person's work between `label`, `cluster` and `train`.

Only this package knows the file's form, and docs/labelling.md describes it. Import from here.
A cluster report's page writes the same form in the browser, in reports/templates/sorting_stored.js.
"""

from kernelpac.datasets.labels_csv.audit_cells import AuditMark
from kernelpac.datasets.labels_csv.form import (
    FILE_NAME,
    JUNK_LABEL,
    class_sizes,
    count_answers,
    is_by_person,
    is_guess,
    is_review,
    review_origins,
)
from kernelpac.datasets.labels_csv.joining import EarlierLabels, joined
from kernelpac.datasets.labels_csv.ledger import Ledger, write_labels_csv
from kernelpac.datasets.labels_csv.merging import with_copy, with_lines_of
from kernelpac.datasets.labels_csv.reading import (
    is_written_by_label,
    read_answers,
    read_labels_csv,
    request_for_items,
)
from kernelpac.datasets.labels_csv.training import with_guesses, with_review

__all__ = [
    "FILE_NAME",
    "JUNK_LABEL",
    "AuditMark",
    "EarlierLabels",
    "Ledger",
    "class_sizes",
    "count_answers",
    "is_by_person",
    "is_guess",
    "is_review",
    "is_written_by_label",
    "joined",
    "read_answers",
    "read_labels_csv",
    "request_for_items",
    "review_origins",
    "with_copy",
    "with_guesses",
    "with_lines_of",
    "with_review",
    "write_labels_csv",
]

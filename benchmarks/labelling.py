"""How many answers `label` needs, with a set's published labels as the answers, and how long one takes."""

import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import print_table, run_parts, timed
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import kernelpac
from kernelpac.datasets.request import Request
from kernelpac.estimators.feature_blend import FeatureBlend
from kernelpac.estimators.labelling.guessing import Guesser
from kernelpac.estimators.labelling.labeller import Labeller
from kernelpac.estimators.labelling.progress import GUESSED, Progress
from kernelpac.io.csv_output import write_table
from kernelpac.jobs.labelling.edits import Move, Name
from kernelpac.jobs.labelling.opening import open_session
from kernelpac.jobs.labelling.server import application
from kernelpac.jobs.labelling.session import Settings

SEEDS = range(5)
PHOTO_SEEDS = range(3)
HEADER = ("data", "median", "fewest", "most", "labels wrong, at most")


class RandomQuestions(Guesser):
    def most_useful(self, progress: Progress, unanswered: np.ndarray, margins: np.ndarray) -> int:
        return int(np.random.default_rng(len(unanswered)).choice(unanswered))


class Logistic:
    """Stands in for the learner. Its log-odds are scaled to the leads that the forecast expects."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = ((rows - rows.mean(axis=0)) / rows.std(axis=0)).astype(np.float32)
        self.scores = np.zeros((len(rows), 16))
        self.seen: set[int] = set()
        self.outcomes: list[tuple[float, bool]] = []
        self.model = LogisticRegression(C=0.1, tol=1e-3)

    def learn(self, answers: np.ndarray, *_: np.ndarray) -> None:
        for item in set(known := np.flatnonzero(answers >= 0)) - self.seen:
            self.outcomes.append((self.margins(self.guesses())[item], self.guesses()[item] != answers[item]))
            self.seen.add(item)
        if (n_classes := len(set(answers[known]))) > 1:
            self.model.warm_start = n_classes == len(getattr(self.model, "classes_", ()))
            self.scores[:] = -9
            self.model.fit(self.rows[known], answers[known])
            self.scores[:, self.model.classes_] = np.log(self.model.predict_proba(self.rows) + 1e-20) / 8

    def guesses(self) -> np.ndarray:
        return self.scores.argmax(axis=1)

    def margins(self, classes: np.ndarray) -> np.ndarray:
        own = np.arange(16) == classes[:, None]
        return self.scores[own] - np.where(own, -9, self.scores).max(axis=1)

    def leave_one_out_margins(self) -> np.ndarray:
        return np.full(len(self.rows), np.inf)

    def recent_guesses(self) -> Any:
        return np.array(self.outcomes[len(self.outcomes) // 3 :][-400:]).reshape(-1, 2).T


class LeastLead(Guesser):
    def __init__(self, rows: np.ndarray, seed: int) -> None:
        super().__init__(rows, seed)
        self._learner = Logistic(rows)
        self._relabeller = None
        self._uses_clusters = False

    def most_useful(self, progress: Progress, unanswered: np.ndarray, margins: np.ndarray) -> int:
        # It starts from the same medoids.
        medoids = self._geometry.medoids
        return int([*medoids[progress.status[medoids] == GUESSED], unanswered[0]][0])


class Person:
    """Answers with the ``truth``, or for photos with their folder's name. A slip gives another class."""

    def __init__(self, truth: np.ndarray | None, slip_rate: float, seed: int) -> None:
        self.truth = truth
        self.slip_rate = slip_rate
        self.rng = np.random.default_rng(seed)
        self.n_answers = 0

    def true_label(self, item: Any) -> Any:
        return Path(item).parent.name if self.truth is None else self.truth[item]

    def answer(self, item: Any) -> Any:
        self.n_answers += 1
        label = self.true_label(item)
        if self.truth is not None and self.rng.random() < self.slip_rate:
            return self.rng.choice(np.setdiff1d(self.truth, label))
        return label


def _line(
    name: str, data: Any, truth: np.ndarray | None = None, slip_rate: float = 0, **options: Any
) -> tuple[Any, ...]:
    """The answers for each seed, repeats included, and the largest share of labels left wrong."""
    counts = []
    shares_wrong = []
    for seed in PHOTO_SEEDS if truth is None else SEEDS:
        person = Person(truth, slip_rate, seed)
        result = kernelpac.label(data, partial(_answers_of, person), seed=seed, **options)
        counts.append(person.n_answers)
        shares_wrong.append(np.mean(result.table["label"] != result.table["item"].map(person.true_label)))
    return name, np.median(counts), min(counts), max(counts), max(shares_wrong)


def _answers_of(person: Person, items: list[Any]) -> list[Any]:
    return [person.answer(item) for item in items]


def answers(folder: Path) -> None:
    """Answers to certify 5% of a folder at default settings, the audit and repeats included"""
    clothing = folder / "clothing/train"
    names = sorted(path.name for path in clothing.iterdir())

    def lines() -> Any:
        yield _line("clothing", clothing)
        yield _line("clothing, with classes", clothing, classes=names)
        yield _line("steel", folder / "steel")

    print_table(HEADER, lines())


def slips(_: Path) -> None:
    """The same for the digits' pixels, from a person who sometimes gives a wrong class"""
    rows, y = load_digits(return_X_y=True)
    print_table(HEADER, (_line(f"digits, {rate:.0%} slips", rows, y, rate) for rate in (0, 0.05)))


def next_batch(folder: Path) -> None:
    """The same for a new batch, alone and from a model of earlier labels"""

    def lines() -> Any:
        rows, y = load_digits(return_X_y=True)
        model = kernelpac.train(rows[::2], labels=y[::2], no_margin_bound=True)
        yield _line("half of the digits", rows[1::2], y[1::2])
        yield _line("from the other half", rows[1::2], y[1::2], start_from=model)
        model = kernelpac.train(folder / "clothing/train", no_margin_bound=True)
        yield _line("clothing's test part", folder / "clothing/test")
        yield _line("from its train part", folder / "clothing/test", start_from=model)

    print_table(HEADER, lines())


def _peer(kind: type[Guesser], rows: np.ndarray, y: np.ndarray, seed: int) -> int:
    labeller = Labeller(kind(rows, seed), 0.05, 0.95, [seed])
    progress = replace(Progress.blank(len(y)), names=tuple(range(y.max() + 1)))
    n_answers = 0
    while (step := labeller.step(progress)).question is not None:
        progress = step.progress.answered(step.question, int(y[step.question]))
        n_answers += 1
    return n_answers


def peers(folder: Path) -> None:
    """Median answers for the steel's embeddings, with the same audit and other learners or questions"""
    found = kernelpac.load_images(folder / "steel", verify=False)
    embeddings = kernelpac.ImageFeatures("combined").transform(found.images)
    rows = FeatureBlend([384], shares=[1, 0]).fit_transform(embeddings)
    y = np.unique(found.labels, return_inverse=True)[1]
    kinds = (Guesser, LeastLead, RandomQuestions)
    medians = [np.median([_peer(kind, rows, y, seed) for seed in SEEDS]) for kind in kinds]
    print_table(("label", "logistic", "random"), [medians])


def wait(_: Path) -> None:
    """Milliseconds from an answer, saved, to the next picture, among 20,000 images with embeddings of 384"""
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=20_000)
    images = rng.integers(256, size=(20_000, 32, 32, 3), dtype=np.uint8)
    rows = rng.normal(size=(20_000, 384)) + 0.17 * rng.normal(size=(10, 384))[y]
    session = open_session(Request(images, features=rows), Settings(max_error=0.01, confidence=0.95, seed=0))
    with TemporaryDirectory() as folder:
        app = application(
            session, "key", lambda: write_table(Path(folder, "labels.csv"), session.table()), print
        )
        client = app.test_client()

        def answer() -> None:
            sent = {
                "names": list(session.progress.names),
                "steps": [["move", [session.question], int(y[session.question])]],
            }
            state = client.post("/key/act", json=sent, headers={"Origin": "http://localhost"}).json
            assert not state["refusal"]
            client.get(f"/key/picture/{state['question']}/large")

        def lines() -> Any:
            session.act([Name(at, f"class {at}") for at in range(10)])
            for n in (0, 2000):
                session.act([Move(np.flatnonzero(y[:n] == at).tolist(), at) for at in range(10)])
                yield n, *np.quantile([1000 * timed(answer)[1] for _ in range(40)], [0.5, 0.95])

        print_table(("answers before", "median", "95th percentile"), lines())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(__doc__, (answers, slips, next_batch, peers, wait))

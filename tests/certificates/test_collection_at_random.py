"""Random answers, edits, undos and restarts lose no answer, and earn no claim that the draws do not support.

The test keeps its own account of the answers and the audits. It knows an item by its row in `X`.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest

from kernelpac.datasets import labels_csv
from kernelpac.datasets.request import Request
from kernelpac.jobs.labelling.edits import Move, Name
from kernelpac.jobs.labelling.opening import open_session
from kernelpac.jobs.labelling.session import Settings

pytestmark = pytest.mark.filterwarnings("ignore::kernelpac.notices.KernelpacWarning")

Y = np.arange(160) % 4
X = np.random.default_rng(0).normal(size=(len(Y), 4)) + 5 * np.eye(4)[Y]
SETTINGS = Settings(max_error=0.15, confidence=0.9, seed=0)


@dataclass
class Account:
    """One audit, as an onlooker saw it."""

    delta: float
    frozen: dict
    classes: set
    pools: list = field(default_factory=list)
    bets: list = field(default_factory=list)
    agreed: dict = field(default_factory=dict)

    def limit(self, answers):
        """The pool of the answered draws, and the most wrong guesses in it."""
        bets = self.bets if self.agreed[self.bets[-1][0]] else self.bets[:-1]
        pool = self.pools[len(bets) - 1] if bets else set()
        for n_wrong in range(1, len(pool) + 1):
            wealth = 1.0
            for item, stake, rate in bets:
                agreed = self.agreed[item]
                is_right = agreed[:1] == [True] or agreed[:3] == [False, True, True]
                is_right &= answers.get(item, self.frozen[item]) == self.frozen[item]
                wealth *= (1 if is_right else 1 - stake) / max(1 - rate * n_wrong, 1e-30)
                if wealth >= (1 - 1e-9) / self.delta:
                    return pool, n_wrong - 1
        return pool, len(pool)


class Game:
    def __init__(self, seed, file):
        self.rng = np.random.default_rng(seed)
        self.file = file
        self.names = ["ant", "bee", "cat", "dog"]
        self.keys = {item: f"k{item}" for item in range(len(Y))}
        self.present = list(range(140))
        self.answers = {}
        self.accounts = {}
        self.n_tight = 0
        self.restart()

    def restart(self):
        frame = pd.DataFrame(X[self.present]).add_prefix("x")
        frame["key"] = [self.keys[item] for item in self.present]
        self.session = open_session(Request(frame, id="key"), SETTINGS, self.file)
        self.past = []
        self.undone = []

    def classes(self):
        return [name for name in self.session.progress.names if name is not None]

    def act(self, answers):
        self.past.append(self.answers)
        self.undone = []
        self.answers = self.answers | answers

    def answer(self, slip_rate=0.08):
        if self.session.question is None:
            return
        item = self.present[self.session.question]
        name = self.names[self.rng.integers(4) if self.rng.random() < slip_rate else Y[item]]
        account = self.account()
        if account and item in account.agreed:
            account.agreed[item].append(name == account.frozen[item])
        self.session.answer(name)
        self.act({item: name})

    def move(self):
        positions = self.rng.choice(len(self.present), self.rng.choice([2, 2, 6, 40]), replace=False).tolist()
        names = self.session.progress.names
        name = "new" if self.rng.random() < 0.15 else str(self.rng.choice(self.classes()))
        label = names.index(name) if name in names else len(names)
        moved = {self.present[position]: name for position in positions}
        self.note_unasked(moved)
        self.session.act([Name(label, name), Move(positions, label)])
        self.act(moved)
        if len(positions) > 6 or name == "new":
            self.check()
            self.undo()

    def undo(self):
        for _ in range(min(self.rng.integers(1, 4), len(self.past))):
            self.session.undo()
            self.undone.append(self.answers)
            self.answers = self.past.pop()

    def redo(self):
        if self.undone:
            self.session.redo()
            self.past.append(self.answers)
            self.answers = self.undone.pop()

    def edit_file(self):
        """Correct two lines and empty one, or else rename or merge a class; and sort the lines anew."""
        lines = pd.read_csv(self.file, dtype=str, keep_default_na=False, encoding="utf-8-sig")
        if self.rng.random() < 0.6:
            for place, position in enumerate(self.rng.choice(len(self.present), 3, replace=False)):
                item = self.present[position]
                name = str(self.rng.choice(self.classes())) if place else ""
                if lines.loc[position, "label"] != name:
                    lines.loc[position, "label"] = name
                    self.answers = {other: answer for other, answer in self.answers.items() if other != item}
                    self.answers |= {item: name} if name else {}
                    self.note_unasked({item: name} if name else {})
        else:
            old = self.names[0]
            new = self.names[1] if self.rng.random() < 0.3 else f"{old}s"
            lines["label"] = lines["label"].replace(old, new)
            self.rename(lambda name: new if name == old else name)
        lines.sample(frac=1, random_state=self.rng).to_csv(self.file, index=False)
        self.restart()

    def change_collection(self):
        """Take some items away, bring others or the same back, rename one, and reorder all."""
        absent = sorted(set(range(len(Y))) - set(self.present))
        coming = self.rng.permutation(absent)[: self.rng.integers(8)].tolist()
        self.present = self.rng.permutation(self.present)[self.rng.integers(5) :].tolist() + coming
        self.keys[self.present[0]] += "r"
        self.restart()

    def rename(self, renamed):
        self.names = [renamed(name) for name in self.names]
        self.answers = {item: renamed(name) for item, name in self.answers.items()}
        for account in self.accounts.values():
            account.frozen = {item: renamed(name) for item, name in account.frozen.items()}
            account.classes = {renamed(name) for name in account.classes}

    def account(self):
        audit = self.session.progress.audit
        return audit and self.accounts.get(audit.number)

    def note_unasked(self, answers):
        account = self.account()
        for item, name in answers.items() if account else ():
            if account.agreed.get(item) == []:
                account.agreed[item].append(name == account.frozen[item])

    def note_draws(self, guesses):
        audit = self.session.progress.audit
        if audit is None:
            return
        if audit.number not in self.accounts:
            assert audit.number > max(self.accounts, default=0)
            share = 0.8 if audit.number == 1 else 0.2 / (audit.number * (audit.number - 1))
            self.accounts[audit.number] = Account(0.1 * share, dict(guesses), set(self.classes()))
        account = self.accounts[audit.number]
        assert len(audit.draws) >= len(account.bets), "a draw was forgotten"
        for draw in audit.draws[len(account.bets) :]:
            item = self.present[draw.item]
            pool = set(guesses) & (account.pools[-1] if account.pools else set(account.frozen))
            assert item in pool
            assert item not in account.agreed
            account.pools.append(pool)
            account.bets.append((item, draw.stake, draw.rate))
            account.agreed[item] = []

    def check(self):
        table = self.session.table()
        labels_csv.write_labels_csv(self.file, table)
        lines = list(zip(self.present, table["label"], table["origin"], strict=False))
        answered = {item: name for item, name, origin in lines if origin == "answer"}
        assert answered == {item: name for item, name in self.answers.items() if item in self.present}
        guesses = {item: name for item, name, origin in lines if origin != "answer"}
        self.note_draws(guesses)

        supported = len(guesses)
        account = self.account()
        if account and set(answered.values()) <= account.classes:
            pool, limit = account.limit(self.answers)
            n_covered = sum(item in pool and name == account.frozen[item] for item, name in guesses.items())
            n_overruled = sum(
                item in pool and name != account.frozen[item] for item, name in answered.items()
            )
            supported += min(max(limit - n_overruled, 0), n_covered) - n_covered
        claimed = self.session.certificate.bound * len(self.present)
        assert claimed >= supported - 1e-6
        self.n_tight += supported < len(guesses) / 2 and math.isclose(claimed, supported)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_no_answer_is_lost_and_no_claim_is_unsupported(seed, tmp_path):
    game = Game(seed, tmp_path / "labels.csv")
    while game.session.kind != "audit":
        game.answer(slip_rate=0)
    game.check()
    moves = [
        game.answer,
        game.move,
        game.undo,
        game.redo,
        game.restart,
        game.edit_file,
        game.change_collection,
    ]
    for _ in range(70):
        game.rng.choice(moves, p=[0.7, 0.08, 0.07, 0.03, 0.02, 0.05, 0.05])()
        game.check()
    # Claiming nothing would pass all else.
    assert game.n_tight

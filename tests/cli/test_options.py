"""The table of options, the jobs' signatures and the commands' flags stay in step."""

import inspect
import re

import pytest

import kernelpac
from kernelpac.cli.parser import build_parser
from kernelpac.jobs.demo import demo
from kernelpac.options import OPTIONS, flag_named, options_of

COMMANDS = build_parser()._subparsers._group_actions[0].choices
SHELL_ONLY = {"help", "output", "force", "excel", "json", "quiet", "check"}
NEEDED = {"demo": "", "certify": "m d", "audit": "d --target a --prediction b"}


def parameters_of(command):
    return dict(inspect.signature(demo if command == "demo" else getattr(kernelpac, command)).parameters)


def test_each_entry_is_for_commands_and_none_hides_another():
    pairs = [(entry.name, job) for entry in OPTIONS for job in entry.helps]
    assert len(pairs) == len(set(pairs))
    assert {job for _, job in pairs} == set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_signature_flags_and_table_agree(command):
    parameters, entries = parameters_of(command), options_of(command)
    reading = set(kernelpac.ReadingOptions.__annotations__) if parameters.pop("reading", None) else set()
    # audit reads tables alone, so it has no array to pick by its key.
    assert set(entries) == {*parameters, *reading} - {"key" if command == "audit" else ""}
    flags = {name for name, entry in entries.items() if entry.form != "python"}
    assert flags == {action.dest for action in COMMANDS[command]._actions} - SHELL_ONLY
    positional = [name for name, each in parameters.items() if each.kind is each.POSITIONAL_OR_KEYWORD]
    in_shell = [name for name, entry in entries.items() if entry.form == "positional"]
    assert positional == in_shell + ["ask", "max_error", "budget", "labels"] * (command == "label")
    for name, parameter in parameters.items():
        assert (parameter.default is parameter.empty) == (entries[name].form in ("positional", "required"))
        stated = re.search(r"\(default: ([^,)]+)", entries[name].helps[command])
        if stated and parameter.default is not None:
            assert stated[1] == str(parameter.default), name
    assert "{" not in re.sub(r"\{\w+(,\w+)+\}", "", COMMANDS[command].format_help())


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (job, name)
        for job in COMMANDS
        for name in ("max_error", "coverage", "confidence")
        if name in options_of(job)
    ],
)
def test_every_share_may_be_a_percentage(run, command, name):
    words = [command, *NEEDED.get(command, "d").split(), flag_named(name)]
    for text in ("0.975", "97.5%"):
        assert getattr(build_parser().parse_args([*words, text]), name) == 0.975
    assert f"give {flag_named(name)} a " in run(*words, "100%", code=2).err


def test_repeated_flags_are_gathered():
    words = "train d --ignore a --ignore b --min-recall x=y=90% --min-recall z=0.5 --unlabelled"
    given = build_parser().parse_args(words.split())
    assert (given.ignore, given.min_recall, given.unlabelled) == (["a", "b"], {"x=y": 0.9, "z": 0.5}, True)


def test_groups_come_from_one_place(run):
    assert "not allowed with" in run("train", "d", "--groups", "g", "--group-by-folder", code=2).err


def test_python_has_the_rules_of_the_shell_before_any_reading():
    with pytest.raises(kernelpac.InputError, match="auto or holdout or none"):
        kernelpac.regress("absent.csv", certificate="margin")


def test_docstrings_have_the_help_of_their_own_job():
    assert "coverage : float\n    Certify intervals" in kernelpac.regress.__doc__
    before, _ = kernelpac.train.__doc__.split("\nReturns\n")
    assert "coverage : float\n    Give sets" in before
    assert "sheet : str or int\n    A workbook's" in kernelpac.ReadingOptions.__doc__

"""An export of clusters, which the user may have sorted further."""

import errno
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import kernelpac


@pytest.fixture(scope="module")
def clustered(bars):
    """A result whose report, which is slow to draw, is left empty."""
    return replace(kernelpac.cluster(bars, k=2, export="copy"), report=lambda _: "", saves_model=False)


@pytest.fixture(params=["copy", "link", "copy without fingerprints", "link without fingerprints"])
def exported(request, run, clustered):
    """Results in out/. Earlier releases wrote no fingerprints."""
    result = replace(clustered, export=replace(clustered.export, how=request.param[:4]))
    result.save("out")
    if "without" in request.param:
        Path("out/.kernelpac-export").unlink()
    return result


@pytest.fixture
def no_reading(monkeypatch):
    monkeypatch.setattr("kernelpac.jobs.cluster.read_for_fitting", lambda *_, **__: pytest.fail("too late"))


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path("out").rglob("*")}


def swap(top):
    for old, new in (("0/3.png", "spare"), ("1/3.png", "0/3.png"), ("spare", "1/3.png")):
        (top / old).rename(top / new)


@pytest.mark.parametrize(
    "correct",
    [
        lambda top: (top / "0/3.png").rename(top / "1/moved.png"),
        lambda top: (top / "0").rename(top / "across"),
        lambda top: shutil.copy(top / "0/3.png", top / "0/new.png"),
        lambda top: (top / "0/3.png").unlink(),
        swap,
    ],
    ids=["moved", "folder renamed", "added", "deleted", "swapped"],
)
@pytest.mark.usefixtures("no_reading")
def test_a_corrected_export_is_never_replaced(run, exported, bars, correct):
    correct(Path("out/clusters"))
    before = contents()
    for flags in (["--export", "copy"], []):
        assert "corrections" in run("cluster", bars, *flags, "-o", "out", "--force", code=2).err
    with pytest.raises(ValueError, match="corrections"):
        exported.save("out", force=True)
    assert contents() == before


def test_an_untouched_export_is_replaced(exported):
    Path("out/clusters/0/.DS_Store").write_text("a file manager was here")
    exported.save("out", force=True)
    assert len(list(Path("out/clusters").rglob("*.png"))) == 50


def test_an_export_that_was_moved_away_is_no_obstacle(exported):
    Path("out/clusters").rename("out/sorted")
    exported.save("out", force=True)
    assert len(list(Path("out").rglob("*.png"))) == 100


def test_an_export_never_mixes_with_the_users_own_folder_of_that_name(run, clustered, bars):
    shutil.copytree(bars / "down", "out/clusters/0")
    with pytest.raises(ValueError, match="corrections"):
        clustered.save("out", force=True)


@pytest.mark.usefixtures("no_reading")
def test_a_system_without_links_is_found_out_before_the_fit(run, bars, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "A required privilege is not held")

    monkeypatch.setattr(os, "symlink", refuse)
    said = run("cluster", bars, "--export", "link", "-o", "out", code=2).err
    assert f"cannot be made in {Path.cwd()} (A required privilege is not held). Use --export copy." in said
    with pytest.raises(ValueError, match=r"on this system .* Use export='copy'"):
        kernelpac.cluster(bars, export="link")
    assert os.listdir() == []

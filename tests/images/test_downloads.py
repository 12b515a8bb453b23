"""What is asked of the hub, and what is believed of its answers and of its cache."""

import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import save as as_safetensors
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from stand_in_hub import COMMIT, forget_networks, forget_sessions, serving, tiny_model, tiny_weights
from tiny_siglip import pin_of, tiny_siglip

import kernelpac
from kernelpac import ImageFeatures, MarginSVC
from kernelpac.blocks import progress_to
from kernelpac.cli.main import main
from kernelpac.images.networks import hub as client
from kernelpac.images.networks.files import DEFAULT_MODEL, INDEX_FILE, SIGLIP_MODEL, WEIGHTS_FILE, ModelFiles
from kernelpac.images.networks.pinned import PINNED_MODELS
from kernelpac.images.networks.texts import embed_class_names
from kernelpac.notices import InputError, SetupWarning

OTHER = "someone/network"
PHOTOS = np.random.default_rng(0).integers(0, 256, (12, 64, 64, 3), np.uint8)
LABELS = np.arange(12) % 2


@pytest.fixture
def hub(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with serving(monkeypatch, tmp_path, DEFAULT_MODEL) as stand_in:
        yield stand_in


def features_of(name=None, **settings):
    forget_networks()
    return ImageFeatures("pretrained", model=name, size=28, **settings).transform(PHOTOS[:2])


def damage(name, file):
    path = client.cached(name, file, COMMIT)
    content = bytearray(path.read_bytes())
    content[-2] ^= 1
    path.write_bytes(content)


def as_on_another_machine(hub):
    shutil.rmtree("hub")
    forget_networks()
    hub.requests.clear()


def test_only_a_pinned_models_files_are_asked_for_and_without_the_token(hub):
    features_of()
    expected = {f"/{DEFAULT_MODEL}/resolve/{COMMIT}/{file}" for file in hub.files}
    assert {path for path, _ in hub.requests} == expected
    assert not any("Authorization" in headers for _, headers in hub.requests)
    hub.requests.clear()
    features_of()
    assert hub.requests == []


def test_a_model_that_the_user_names_gets_the_token_since_it_may_be_private(hub):
    features_of(OTHER)
    assert {headers["Authorization"] for _, headers in hub.requests} == {"Bearer hf_made_up"}


@pytest.mark.parametrize(
    ("name", "file"), [*[(DEFAULT_MODEL, file) for file in tiny_model()], (OTHER, WEIGHTS_FILE)]
)
def test_a_changed_file_is_fetched_again(hub, name, file):
    right = features_of(name, cache=False)
    damage(name, file)
    hub.requests.clear()
    with pytest.warns(SetupWarning, match="downloaded again"):
        np.testing.assert_array_equal(features_of(name), right)
    assert hub.downloads() == {file}
    np.testing.assert_array_equal(features_of(name), right)


def test_changed_weights_are_refused_offline_and_nothing_is_cached(hub, monkeypatch):
    features_of(cache=False)
    damage(DEFAULT_MODEL, WEIGHTS_FILE)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    forget_sessions()
    with pytest.raises(ValueError, match=r"model\.safetensors has changed.*To work offline"):
        features_of()
    assert not Path("cache").exists()


def test_other_weights_from_the_hub_are_refused_until_it_is_mended(hub):
    hub.files = tiny_model(seed=1)
    with pytest.raises(ValueError, match="A new download is no better"):
        features_of()
    assert not Path("cache").exists()
    hub.files = tiny_model()
    with pytest.warns(SetupWarning, match="downloaded again"):
        assert features_of().shape == (2, 8)


def test_weights_in_several_files_are_fetched_once(hub):
    del hub.files[WEIGHTS_FILE]
    with pytest.raises(ValueError, match="only safetensors"):
        ModelFiles.find(OTHER, None)
    as_on_another_machine(hub)
    weights = tiny_weights()
    shard_of = {name: f"part-{at % 2}.safetensors" for at, name in enumerate(weights)}
    hub.files[INDEX_FILE] = json.dumps({"weight_map": shard_of}).encode()
    for shard in set(shard_of.values()):
        hub.files[shard] = as_safetensors(
            {name: weights[name] for name in weights if shard_of[name] == shard}
        )
    found = ModelFiles.find(OTHER, None)
    assert {path.name for path in found.folder.iterdir()} == set(hub.files)
    hub.requests.clear()
    assert ModelFiles.find(OTHER, None) == found
    assert hub.requests == []


@pytest.mark.parametrize("method", ["HEAD", "GET"])
def test_a_stalled_hub_is_given_up_whatever_the_clients_timeouts(hub, monkeypatch, capsys, method):
    assert client.LONGEST_SILENCE < 60
    monkeypatch.setattr(client, "LONGEST_SILENCE", 0.3)
    for timeout in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        monkeypatch.setattr(f"huggingface_hub.constants.{timeout}", 10**6)
    hub.stalls_on = method
    Path("photos").mkdir()
    for at, photo in enumerate(PHOTOS):
        Image.fromarray(photo).save(f"photos/{at}.png")
    assert main(["cluster", "photos", "-k", "2"]) == 2
    said = capsys.readouterr().err
    assert "the hub sent nothing" in said
    assert "To work offline" in said
    assert "--features gradients" in said


@pytest.mark.slow
def test_a_slow_download_may_take_longer_than_the_longest_silence(hub, monkeypatch):
    monkeypatch.setattr(client, "LONGEST_SILENCE", 2)
    hub.files["large"] = bytes(40 * 2**16)
    hub.seconds_between_pieces = 0.1
    assert client.download(OTHER, "large", None).read_bytes() == hub.files["large"]


def saved_model(name, inside=False):
    features = ImageFeatures("pretrained", model=name, size=28)
    if inside:
        model = MarginSVC(preprocessor=features, certificate=None, random_state=0)
    else:
        model = make_pipeline(features, MarginSVC(certificate=None, random_state=0))
    kernelpac.save(model.fit(PHOTOS, LABELS), "model.kpac")
    return model


@pytest.mark.parametrize("inside", [False, True])
def test_a_model_file_fetches_no_other_repository_unless_the_user_names_it(hub, inside):
    expected = saved_model(OTHER, inside).predict(PHOTOS)
    forget_networks()
    # The network is on this machine, so nothing needs to be named.
    np.testing.assert_array_equal(kernelpac.load("model.kpac").predict(PHOTOS), expected)

    as_on_another_machine(hub)
    loaded = kernelpac.load("model.kpac")
    uses = [
        lambda: loaded.predict(PHOTOS),
        lambda: clone(loaded).fit(PHOTOS, LABELS),
        lambda: loaded.fit(PHOTOS, LABELS),
        lambda: kernelpac.predict("model.kpac", PHOTOS),
        lambda: kernelpac.certify("model.kpac", PHOTOS, labels=LABELS),
        lambda: kernelpac.label(PHOTOS, list, budget=0, start_from="model.kpac", features="gradients"),
    ]
    for use in uses:
        with pytest.raises(InputError, match=f"download of '{OTHER}'.*pretrained="):
            use()
    with pytest.raises(InputError, match=f"uses '{OTHER}', and not 'someone/else'"):
        kernelpac.predict("model.kpac", PHOTOS, pretrained="someone/else")
    assert hub.requests == []

    np.testing.assert_array_equal(kernelpac.load("model.kpac", pretrained=OTHER).predict(PHOTOS), expected)
    as_on_another_machine(hub)
    kernelpac.certify("model.kpac", PHOTOS[:, ::-1], labels=LABELS, pretrained=OTHER)
    assert hub.downloads() == set(hub.files)
    as_on_another_machine(hub)
    begun = kernelpac.label(
        PHOTOS, list, budget=0, start_from="model.kpac", features="gradients", pretrained=OTHER
    )
    np.testing.assert_array_equal(begun.table["label"], expected)
    as_on_another_machine(hub)
    np.save("photos.npy", PHOTOS)
    assert main(["predict", "model.kpac", "photos.npy", "--pretrained", OTHER]) == 0
    assert hub.downloads() == set(hub.files)


def test_a_model_file_fetches_a_pinned_model_but_no_other_commit_of_it(hub):
    model = saved_model(None)
    as_on_another_machine(hub)
    assert len(kernelpac.predict("model.kpac", PHOTOS).table) == len(PHOTOS)
    as_on_another_machine(hub)
    for revision, refusal in [("d" * 40, "pinned revision"), ("refs/pr/1", "could not be loaded")]:
        model[0].revision_ = revision
        kernelpac.save(model, "model.kpac")
        with pytest.raises(ValueError, match=refusal):
            kernelpac.predict("model.kpac", PHOTOS)
    assert hub.requests == []


def test_the_name_of_a_folder_that_is_gone_is_not_sent_to_the_hub(hub):
    Path("weights").mkdir()
    for file, content in hub.files.items():
        Path("weights", file).write_bytes(content)
    saved_model("weights")
    shutil.rmtree("weights")
    with pytest.raises(ValueError, match="no such folder"):
        kernelpac.predict("model.kpac", PHOTOS)
    assert hub.requests == []


@pytest.fixture
def siglip_hub(hub, monkeypatch):
    hub.files = tiny_siglip()
    monkeypatch.setitem(PINNED_MODELS, SIGLIP_MODEL, pin_of(hub.files, COMMIT))
    return hub


def test_the_tokenizer_is_fetched_only_for_text_and_without_the_token(siglip_hub):
    ImageFeatures("pretrained", model=SIGLIP_MODEL).transform(PHOTOS[:2])
    assert siglip_hub.downloads() == set(siglip_hub.files) - {"tokenizer.json"}
    siglip_hub.requests.clear()
    embed_class_names(ModelFiles.find(SIGLIP_MODEL, None), ["cat"])
    assert {path for path, _ in siglip_hub.requests} == {f"/{SIGLIP_MODEL}/resolve/{COMMIT}/tokenizer.json"}
    assert not any("Authorization" in headers for _, headers in siglip_hub.requests)


def test_another_tokenizer_from_the_hub_is_refused(siglip_hub):
    siglip_hub.files["tokenizer.json"] += b" "
    with pytest.raises(ValueError, match=r"tokenizer\.json has changed.*no better"):
        embed_class_names(ModelFiles.find(SIGLIP_MODEL, None), ["cat"])


@pytest.mark.parametrize(("name", "revision"), [(OTHER, COMMIT), (SIGLIP_MODEL, "d" * 40)])
def test_no_tokenizer_is_fetched_for_a_model_that_is_not_pinned(siglip_hub, name, revision):
    ModelFiles.find(name, revision)
    siglip_hub.requests.clear()
    on_this_machine = ModelFiles.find(name, revision, may_download=False)
    with pytest.raises(ValueError, match="cannot read text"):
        embed_class_names(on_this_machine, ["cat"])
    with pytest.raises(InputError, match="not one of the pinned"):
        on_this_machine.extra_file("tokenizer.json")
    assert siglip_hub.requests == []


def test_a_saved_list_of_models_fetches_only_their_pinned_commits(siglip_hub):
    features = ImageFeatures("pretrained", model=[SIGLIP_MODEL], cache=False).fit(PHOTOS)
    expected = features.transform(PHOTOS)
    kernelpac.save(features, "pinned.kpac")
    features.revision_ = ["d" * 40]
    kernelpac.save(features, "other.kpac")
    as_on_another_machine(siglip_hub)
    with pytest.raises(InputError, match="pinned revision"):
        kernelpac.load("other.kpac").transform(PHOTOS)
    assert siglip_hub.requests == []
    np.testing.assert_array_equal(kernelpac.load("pinned.kpac").transform(PHOTOS), expected)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_download_reports_to_the_listener_and_draws_nothing_on_a_terminal(hub, monkeypatch):
    from huggingface_hub.utils import are_progress_bars_disabled

    size = 8 * 2**16
    hub.files["large"] = bytes(size)
    hub.seconds_between_pieces = 0.03
    monkeypatch.setattr(client, "_POLL_INTERVAL", 0.01)
    left_by_an_interrupted_run = client.cache_folder(OTHER) / "blobs" / "old.incomplete"
    left_by_an_interrupted_run.parent.mkdir(parents=True)
    left_by_an_interrupted_run.write_bytes(bytes(size))
    os.utime(left_by_an_interrupted_run, (1, 1))
    terminal = Terminal()
    monkeypatch.setattr("sys.stdout", terminal)
    monkeypatch.setattr("sys.stderr", terminal)
    were_disabled = are_progress_bars_disabled("huggingface_hub.http_get")
    reports = []
    with progress_to(lambda *report: reports.append(report)):
        client.download(OTHER, "large", None, size=size)
    assert terminal.getvalue() == ""
    assert are_progress_bars_disabled("huggingface_hub.http_get") == were_disabled
    assert {(label, total) for label, _, total in reports} == {(f"Downloading {OTHER} (1 MB)", size)}
    assert any(0 < done < size for _, done, _ in reports)


def test_the_progress_of_pinned_weights_is_a_share_of_their_size(siglip_hub):
    siglip_hub.seconds_between_pieces = 0.03
    totals = set()
    with progress_to(lambda label, done, total: totals.add(total)):
        ModelFiles.find(SIGLIP_MODEL, None)
    assert totals - {0} == {len(siglip_hub.files[WEIGHTS_FILE])}

import json
import pickle

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from making import groups
from saved import FOLDER, answers, examples, first_rows
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tightbound as tb
from tightbound._io import models

ROWS = groups(60)[0]


@pytest.fixture
def path(tmp_path):
    tb.save(tb.GaussianMixture(2).fit(ROWS), tmp_path / "m")
    return tmp_path / "m"


@pytest.mark.parametrize("name", examples())
def test_a_model_comes_back_whole(name, tmp_path):
    model, X, y = examples()[name]
    expected = answers(model.fit(X, y), first_rows(X))
    tb.save(model, tmp_path / "m")
    for again in (tb.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_equal(answers(again, first_rows(X)), expected)
        assert repr(again) == repr(model) == repr(clone(again))
        assert vars(again).keys() == vars(model).keys()


@pytest.mark.parametrize(
    "file",
    sorted(FOLDER.glob("*/*.safetensors")),
    ids=lambda file: f"{file.parent.name}/{file.stem}",
)
def test_released_files_still_open(file):
    model, record = tb.load(file), json.loads(file.with_suffix(".json").read_text())
    found = answers(model, record["rows"])
    for method, expected in record["answers"].items():
        np.testing.assert_allclose(found[method], expected, rtol=1e-7, atol=1e-9)
    assert all(hasattr(model, name) for name in record["attributes"])


def test_every_kind_of_model_has_a_file_in_this_version():
    saved = {file.stem for file in (FOLDER / f"version{models.FORMAT_VERSION}").iterdir()}
    assert {name for name in tb.__all__ if name[0].isupper()} | examples().keys() <= saved


def test_a_loaded_model_can_go_on_learning(tmp_path):
    tb.save(tb.PCA(2).fit(ROWS[:30]), tmp_path / "m")
    resumed = tb.load(tmp_path / "m").partial_fit(ROWS[30:])
    np.testing.assert_allclose(resumed.components_, tb.PCA(2).fit(ROWS).components_)


@settings(max_examples=200)
@given(st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_cut_or_altered_file_is_refused(tmp_path_factory, place, flip):
    whole = (FOLDER / "version1/PCA.safetensors").read_bytes()
    at = int(place * len(whole))
    path = tmp_path_factory.getbasetemp() / "spoiled"
    spoiled = whole[:at] + bytes([whole[at] ^ flip]) + whole[at + 1 :] if flip else whole[:at]
    path.write_bytes(spoiled)
    if spoiled.split() != whole.split():  # the header's padding may be any white space
        with pytest.raises(ValueError, match=r"damaged|not a tightbound model|newer"):
            tb.load(path)


def rewrite(path, old, new):
    """As someone who knows the format could, with a valid checksum."""
    with safetensors.safe_open(path, "numpy") as file:
        metadata = {
            key: text.replace(old, new) for key, text in file.metadata().items() if key != "sha256"
        }
    arrays = safetensors.numpy.load_file(path)
    safetensors.numpy.save_file(
        arrays, path, metadata | {"sha256": models.digest(metadata, arrays)}
    )


def test_foreign_and_newer_files(path, monkeypatch):
    monkeypatch.setattr(models, "FORMAT_VERSION", 0)
    with pytest.raises(ValueError, match="Upgrade tightbound"):
        tb.load(path)
    for contents in (pickle.dumps(tb.PCA()), safetensors.numpy.save({"w": ROWS})):
        path.write_bytes(contents)
        with pytest.raises(ValueError, match="not a tightbound model"):
            tb.load(path)


@pytest.mark.parametrize(("old", "new"), [('"Density"', '"os.system"'), ('"means_"', '"predict"')])
def test_a_file_cannot_name_other_classes_or_replace_methods(path, old, new):
    rewrite(path, old, new)
    with pytest.raises(ValueError, match="does not describe a model"):
        tb.load(path)


def test_what_cannot_be_saved_leaves_the_earlier_file(path):
    before = path.read_bytes()
    with pytest.raises(NotFittedError):
        tb.save(tb.PCA(), path)
    with pytest.raises(TypeError, match="StandardScaler cannot be saved"):
        tb.save(make_pipeline(StandardScaler(), tb.PCA()).fit(ROWS), path)
    assert path.read_bytes() == before

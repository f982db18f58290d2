"""Files of format version 1 open, whole, in every release. Never write `version1/` anew.

Its photos are flat colours. `tags.csv` labels the index, and `ages.csv` the regression index and dataset.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import datatool
from tests.support import parts_of

PATHS = ["cat/0.png", "cat/1.png", "cat/2.png", "dog/3.png", "dog/4.png", "dog/5.png"]
PARTS = dict(zip(PATHS, ["train", "val", "test", "test", "train", "val"], strict=True))
NHOT = [[1, 0], [1, 1], [0, 1], [0, 0], [1, 0], [0, 1]]


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "version1", tmp_path / "version1"))


def by_path(dataset):
    return [dataset[dataset.paths.index(path)] for path in PATHS]


def test_an_index_opens():
    index = datatool.Index("index")
    assert (index.task, index.classes, index.paths) == ("multi", ["fluffy", "küçük"], PATHS)
    assert index.nhot.tolist() == NHOT
    assert index.columns == {"owner": ["007", "a, b", "=1", "x", "y", "z"]}
    assert datatool.Index("ages-index").targets.tolist() == [[n + 0.5] for n in range(6)]


def test_a_splits_file_opens():
    splits = datatool.Splits("splits.csv")
    assert dict(zip(splits.paths, splits.parts, strict=True)) == PARTS


def test_an_index_and_its_splits_pack():
    datatool.pack("index", "out", splits="splits.csv")
    assert parts_of(Path("out")) == PARTS
    assert [label.tolist() for _, label in by_path(datatool.Dataset("out"))] == NHOT


def test_a_dataset_opens_without_its_source():
    shutil.rmtree("photos")
    assert datatool.verify("dataset") == {"ok": True, "samples": 6, "shards": 3, "problems": []}
    dataset = datatool.Dataset("dataset")
    assert (dataset.task, dataset.classes) == ("single", ["cat", "dog"])
    for number, (image, label) in enumerate(by_path(dataset)):
        assert label == number // 3
        assert np.array_equal(image, np.full((3, 4, 3), (40 * number, 100, 200)))
    assert sorted(datatool.Dataset("dataset", split="test").paths) == ["cat/2.png", "dog/3.png"]
    assert datatool.info("dataset")["parts"] == {"train": 2, "val": 2, "test": 2}
    ages = by_path(datatool.Dataset("ages-dataset"))
    assert [label.tolist() for _, label in ages] == [[n + 0.5] for n in range(6)]


def test_a_dataset_is_rebuilt_in_place_and_its_lock_holds():
    Path("photos/cat/2.png").rename("photos/dog/2.png")
    datatool.prepare("photos", "dataset", val=0.33, test=0.33, size=2)
    moved = {path.replace("cat/2", "dog/2"): part for path, part in PARTS.items()}
    assert parts_of(Path("dataset")) == moved

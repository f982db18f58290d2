import pytest

from tests.labels.support import lay


@pytest.fixture
def table(tmp_path):
    """Write a label file outside any source, and give its path."""
    return lambda content, name="labels.csv": lay(tmp_path / "given", files={name: content}) / name


@pytest.fixture
def source(tmp_path):
    """Lay out images and other files, and give their folder."""
    return lambda images="", files=None: lay(tmp_path / "source", images, files)

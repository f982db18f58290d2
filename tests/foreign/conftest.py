from functools import cache

import pytest

from tests.foreign.cases import KINDS, build


@cache
def _built(kind, home):
    return build(kind, home / f"case-{kind}")


@pytest.fixture
def cases(tmp_path_factory):
    """The dataset of a kind. It is built once, so tests only read it."""
    return lambda kind: _built(kind, tmp_path_factory.getbasetemp())


@pytest.fixture(params=KINDS)
def case(request, cases):
    return cases(request.param)


@pytest.fixture
def load_dataset(tmp_path):
    """Hugging Face's, with a cache of the test's own."""
    import datasets

    return lambda folder, *config, **options: datasets.load_dataset(
        str(folder), *config, cache_dir=str(tmp_path / "cache"), **options
    )

import os

import pytest

# Several loaders and clients call out when they are imported or first used.
os.environ.update(
    HF_HUB_OFFLINE="1",
    HF_DATASETS_OFFLINE="1",
    NO_ALBUMENTATIONS_UPDATE="1",
    WANDB_MODE="disabled",
    NO_GCE_CHECK="true",
    AWS_EC2_METADATA_DISABLED="true",
    SE_OFFLINE="true",
    SE_AVOID_STATS="true",
)
pytest.register_assert_rewrite("tests.support")

from tests.support import ROOT, draw_photos  # noqa: E402


@pytest.fixture
def photos(tmp_path):
    """A source of 24 small JPEGs in the class folders cat and dog."""
    return draw_photos(tmp_path / "photos")


@pytest.fixture(scope="session")
def shared_data():
    """The public datasets that lie beside the checkout."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public datasets are not at ../shared/data")
    return folder

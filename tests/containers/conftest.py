import pytest

from archive import Image
from fixtures import kernel, lab, pytest_collection_modifyitems  # noqa: F401


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    return Image(tmp_path_factory.mktemp("image"))

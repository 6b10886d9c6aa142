from fixtures import kernel, lab, pytest_collection_modifyitems  # noqa: F401
from recording import recording, synthetic  # noqa: F401

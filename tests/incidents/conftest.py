from fixtures import kernel, lab, pytest_collection_modifyitems  # noqa: F401

"""The fixtures of the suites that run the real program."""

import os

import pytest

from lab import IN_GUEST, Lab, run


def pytest_collection_modifyitems(config, items):
    """Tests for the other place are not skipped but left out: `make test-guests` runs them there."""
    elsewhere = "host_only" if IN_GUEST else "guest_only"
    config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker(elsewhere)])
    items[:] = [item for item in items if not item.get_closest_marker(elsewhere)]


@pytest.fixture(scope="session")
def kernel():
    if os.geteuid() != 0:
        pytest.skip("loading BPF programs needs root")
    if not os.path.isdir("/sys/kernel/tracing/events"):
        run("mount", "-t", "tracefs", "tracefs", "/sys/kernel/tracing")


@pytest.fixture
def lab(kernel, tmp_path):
    with Lab(tmp_path) as made:
        yield made

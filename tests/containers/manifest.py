"""The shipped DaemonSet. Each call gives a new copy, for a test to change."""

import yaml

from lab import ROOT

MANIFEST = ROOT / "packaging/kubernetes/daemonset.yaml"


def documents():
    """The namespace and the DaemonSet."""
    return list(yaml.safe_load_all(MANIFEST.read_text()))


def pod_spec():
    return documents()[1]["spec"]["template"]["spec"]

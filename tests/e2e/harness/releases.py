"""For tests that an older Kubernetes cannot stage. None is skipped on the default release."""

import pytest


def needs(plane, minor, what):
    if plane.binaries.minor < minor:
        pytest.skip(f"Kubernetes {plane.binaries.version} lacks {what}")

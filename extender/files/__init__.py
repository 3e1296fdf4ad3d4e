"""Manifests on disk, as kubectl prints them and as people write them."""

from extender.files.loader import load

__all__ = ["load"]

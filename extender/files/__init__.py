"""Manifests on disk, as kubectl prints them and as people write them."""

from extender.files.loader import load, load_documents

__all__ = ["load", "load_documents"]

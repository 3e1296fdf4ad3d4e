"""The repository's manifests, from a checkout or from the copy inside the wheel."""

from pathlib import Path

import yaml

from extender.objects.kind import Json


def shipped(relative: str) -> Path:
    """The file or folder that a checkout has at `relative`, such as `deploy/crds`."""
    here = Path(__file__).resolve().parent
    bundled = here / "data"
    return (bundled if bundled.is_dir() else here.parents[1]) / relative


def read_manifests(path: Path) -> list[Json]:
    """The objects in a YAML file, or in the YAML files of a folder."""
    files = sorted(path.glob("*.yaml")) if path.is_dir() else [path]
    documents = [each for file in files for each in yaml.safe_load_all(file.read_bytes()) if each]
    return [item for each in documents for item in each.get("items", [each])]

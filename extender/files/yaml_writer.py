"""Objects back to YAML. A scalar that stood bare in the input stands bare again."""

from collections.abc import Iterable

import yaml

from extender.files.yaml_reader import Bare
from extender.objects.kind import Json
from extender.translate.errors import BadInput

# Kubernetes reads these as booleans or numbers, though PyYAML would leave them unquoted.
_AMBIGUOUS = frozenset("yYnN")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _bare(dumper: _Dumper, value: Bare) -> yaml.ScalarNode:
    tag = dumper.resolve(yaml.ScalarNode, value, (True, False))  # type: ignore[no-untyped-call]
    return dumper.represent_scalar(tag, str(value))


def _text(dumper: _Dumper, value: str) -> yaml.ScalarNode:
    style = "|" if "\n" in value else "'" if value in _AMBIGUOUS or _is_number(value) else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", value, style)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return text.startswith("0o")
    return True


_Dumper.add_representer(Bare, _bare)
_Dumper.add_representer(str, _text)


def dump(objects: Iterable[Json]) -> str:
    try:
        return yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False, width=1000)
    except RecursionError:
        raise BadInput("", "an object is nested too deeply to print") from None

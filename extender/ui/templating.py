"""The page's templates, which also reach the drawing that it shares with `plan --html`."""

from jinja2 import ChoiceLoader, PackageLoader

from extender.objects.resources import counts_as_gpu, untyped
from extender.objects.team import DEVICES_SUFFIX
from extender.planning.decision import stamp
from extender.views import page
from extender.views.explanation import groups_of
from extender.views.status import evictees_of, placements_of, priority_of
from extender.views.text import amount
from solver.causes import listing


def number(resource: str, value: int) -> str:
    text = amount(resource, value)
    return f"{int(text):,}" if text.isdigit() else text


def unit_of(resource: str) -> str:
    if (parts := untyped(resource))[1]:
        return f"{unit_of(parts[0])} of type {parts[1]}"
    if counts_as_gpu(resource):
        return "GPUs"
    return "CPUs" if resource == "cpu" else name_of(resource)


def name_of(resource: str) -> str:
    return resource.replace(DEVICES_SUFFIX, " devices")


TEMPLATES = page.TEMPLATES.overlay(
    loader=ChoiceLoader([PackageLoader(__package__), PackageLoader("extender.views")])
)
TEMPLATES.globals = page.TEMPLATES.globals | {
    "evictees_of": evictees_of,
    "groups_of": groups_of,
    "listing": listing,
    "name_of": name_of,
    "stamp": stamp,
    "number": number,
    "placements_of": placements_of,
    "priority_of": priority_of,
    "unit_of": unit_of,
}

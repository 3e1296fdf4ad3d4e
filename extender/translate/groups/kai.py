"""The PodGroup of the KAI scheduler: a flat gang, or a tree of its subgroups."""

from collections import Counter
from dataclasses import replace

from extender.objects.group import PodGroup
from extender.objects.kind import Json
from extender.translate.fields import Fields
from extender.translate.groups.common import MAX_GROUPS, Definition, label_key
from extender.translate.groups.coscheduling import min_member, shaped


def read_groups(raw: Json) -> tuple[PodGroup, ...]:
    source = Definition(raw)
    spec = source.spec
    # KAI's own pod grouper always writes these.
    for field in () if source.owner else ("queue", "priorityClassName", "preemptibility"):
        if spec.has(field):
            source.notes.append(f"spec.{field} is not honoured")
    subgroups = spec.children("subGroups")
    if len(subgroups) > MAX_GROUPS:
        spec.fail("subGroups", f"takes at most {MAX_GROUPS}")
        subgroups = []
    children = Counter(each.text("parent") for each in subgroups)
    known = {"", *(each.required("name") for each in subgroups)}

    def group(fields: Fields, name: str) -> PodGroup:
        key = source.key(*filter(None, [name]), composite=name in children)
        if name in children:
            minimum = fields.integer("minSubGroup", children[name], 0)
            made = source.foreign(key, minimum, called="minSubGroup")
        else:
            minimum = fields.integer("minMember", 1, 0) if name else min_member(source)
            made = source.foreign(key, minimum, called="minMember")
        if fields.text("parent") not in known:
            fields.wrong("parent", "the name of a subgroup")
        above = source.key(*filter(None, [fields.text("parent")]), composite=True)
        constraint = fields.child("topologyConstraint")
        preferred = label_key(constraint, "preferredTopologyLevel")
        return replace(
            made,
            parent=above if name else None,
            topology=label_key(constraint, "requiredTopologyLevel"),
            preferred_topology=(preferred,) if preferred else (),
        )

    below = [group(each, each.text("name")) for each in subgroups if each.text("name")]
    size = sum(each.minimum for each in below if not each.key.composite)
    return source.finish([shaped(source, group(spec, ""), size), *below])

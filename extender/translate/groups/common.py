"""What every adapter reads alike: an object's identity, and the annotations that shape a group."""

from collections.abc import Iterable
from dataclasses import replace

from extender.objects.group import GroupKey, OnDisruption, PodGroup, Ref
from extender.objects.kind import Json
from extender.objects.names import (
    DISRUPTION_ANNOTATION,
    JOB_KINDS,
    ON_DISRUPTION_ANNOTATION,
    PREFERRED_TOPOLOGY,
    TOPOLOGY_ANNOTATION,
)
from extender.objects.wishes import NO_WISHES, Wishes
from extender.translate import marks
from extender.translate.checkpoints import read_checkpoints
from extender.translate.duration import read_max_runtime
from extender.translate.errors import show
from extender.translate.fields import Fields, named
from extender.translate.links import controller_of, job_key
from extender.translate.selectors import is_label_key
from extender.translate.sharing import share
from extender.translate.wishes import read_wishes

MAX_GROUPS = 4096  # that one object may define


class Definition:
    """An object that defines groups, and the notes gathered while reading it."""

    def __init__(self, raw: Json) -> None:
        self.top, self.meta, self.name = named(raw)
        self.namespace = share(self.meta.text("namespace", "default"))
        self.spec = self.top.child("spec")
        self.annotations = self.meta.child("annotations")
        self.created = self.meta.time("creationTimestamp")
        self.ref = Ref(
            share(self.top.text("apiVersion")),
            share(self.top.text("kind")),
            self.namespace,
            self.name,
            self.meta.text("uid"),
        )
        self.api = share(self.ref.api_version.partition("/")[0])
        self.job = job_key(self.ref.api_version, self.ref.kind, self.namespace, self.name)
        self.owner = controller_of(self.meta, self.namespace)[0]
        self.notes: list[str] = []

    def preferred_topology(self, annotations: Fields | None = None) -> tuple[str, ...]:
        """A malformed preference is only a note: it cannot make a placement wrong."""
        text = (annotations or self.annotations).text(PREFERRED_TOPOLOGY)
        keys = [key.strip() for key in text.split(",") if key.strip()]
        for key in keys:
            if not is_label_key(key):
                self.notes.append(
                    f"{PREFERRED_TOPOLOGY} is ignored: {show(key)} is not a label key"
                )
                return ()
        return tuple(dict.fromkeys(keys))

    def on_disruption(self) -> OnDisruption | None:
        """A word that cannot be read is a note, and leaves the default."""
        text = self.annotations.text(ON_DISRUPTION_ANNOTATION).strip().lower()
        if text in list(OnDisruption):
            return OnDisruption(text)
        if text:
            problem = f"{show(text)} is not requeue or delete"
            self.notes.append(f"{ON_DISRUPTION_ANNOTATION} is ignored: {problem}")
        return None

    def max_runtime(self) -> float:
        seconds, notes = read_max_runtime(self.annotations)
        self.notes += notes
        return seconds

    def wishes(self) -> Wishes:
        controlled = any(each.get("controller") for each in self.meta.mappings("ownerReferences"))
        wishes = read_wishes(self.annotations, controlled=controlled)
        self.notes += wishes.faults
        return wishes

    def note_misplaced(self, holder: str) -> None:
        self.notes += [each.note for each in marks.misplaced(self.meta, holder)]

    def key(self, *parts: str, composite: bool = False) -> GroupKey:
        """The object's own group, or one inside it. No object's name has a slash."""
        return GroupKey(self.api, self.namespace, "/".join((self.name, *parts)), composite)

    def foreign(
        self, key: GroupKey, minimum: int, parent: GroupKey | None = None, called: str = ""
    ) -> PodGroup:
        """A plain gang of another project's API, whose minimum the user knows as `called`."""
        return PodGroup(
            key, self.ref, self.created, parent, minimum, foreign=True, minimum_name=called
        )

    def root(self, group: PodGroup, whole: bool, whole_up_to: int = 0) -> PodGroup:
        """`group` as the annotations shape it. The other arguments are its default mode."""
        mode = self.annotations.choice(DISRUPTION_ANNOTATION, ("all", "single"))
        unreadable = not mode and self.annotations.raw.get(DISRUPTION_ANNOTATION)
        followed = self.ref.kind in JOB_KINDS  # then its `JobState` has these
        if not followed:
            self.note_misplaced("foreign" if self.ref.kind == "PodGroup" else "job")
        return replace(
            group,
            on_disruption=None if followed else self.on_disruption(),
            max_runtime=group.max_runtime if followed else self.max_runtime(),
            disrupt_all=mode == "all" if mode else whole or bool(unreadable),
            single=mode == "single",
            whole_up_to=0 if mode or unreadable else whole_up_to,
            job=self.owner if self.ref.kind == "PodGroup" else group.job,
            topology=label_key(self.annotations, TOPOLOGY_ANNOTATION) or group.topology,
            preferred_topology=self.preferred_topology() or group.preferred_topology,
            checkpoints=read_checkpoints(self.annotations.raw),
            wishes=NO_WISHES if followed else self.wishes(),
        )

    def finish(self, groups: Iterable[PodGroup]) -> tuple[PodGroup, ...]:
        """Gives any error to every root, and the notes to the first."""
        finished = []
        notes = tuple(dict.fromkeys(self.notes))
        for group in groups:
            if group.parent is None and (notes or self.top.errors):
                group, notes = replace(group, notes=notes, error=self.top.error), ()
            finished.append(group)
        return tuple(finished)


def label_key(fields: Fields, key: str) -> str:
    """A field that names a node label; empty if it is absent."""
    text = fields.text(key).strip()
    if text and not is_label_key(text):
        fields.wrong(key, "one label key, such as example.com/rack")
        return ""
    return text

"""What every adapter reads alike: an object's identity, and the annotations that shape a group."""

from extender.objects.group import Ref
from extender.objects.kind import Json
from extender.objects.names import PREFERRED_TOPOLOGY
from extender.translate.errors import show
from extender.translate.fields import named
from extender.translate.selectors import is_label_key
from extender.translate.sharing import share


class Source:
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
        self.notes: list[str] = []

    def preferred_topology(self) -> tuple[str, ...]:
        """A malformed preference is only a note: it cannot make a placement wrong."""
        text = self.annotations.text(PREFERRED_TOPOLOGY)
        keys = [key.strip() for key in text.split(",") if key.strip()]
        for key in keys:
            if not is_label_key(key):
                self.notes.append(
                    f"{PREFERRED_TOPOLOGY} is ignored: {show(key)} is not a label key"
                )
                return ()
        return tuple(dict.fromkeys(keys))

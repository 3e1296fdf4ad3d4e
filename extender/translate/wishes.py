"""The annotations that `Wishes` holds. One that cannot be read is ignored, and named."""

from extender.objects import names
from extender.objects.wishes import NO_WISHES, Wishes
from extender.translate.errors import show
from extender.translate.fields import Fields
from extender.translate.sharing import share

_FLAGS = (
    names.HOLD_ANNOTATION,
    names.EVICTABLE_ANNOTATION,
    names.MOVABLE_ANNOTATION,
    names.MIX_TYPES_ANNOTATION,
)
KEYS = frozenset({*_FLAGS, names.USER_ANNOTATION, names.YIELDED_ANNOTATION, names.MOVED_ANNOTATION})
_WORDS = {"true": True, "yes": True, "false": False, "no": False}
_LONGEST_USER = 128


def read_wishes(annotations: Fields, *, controlled: bool) -> Wishes:
    """The guard cannot check a name that a controller has copied, so that one is not read."""
    if KEYS.isdisjoint(raw := annotations.raw):
        return NO_WISHES
    flags = {key: _WORDS.get(str(raw[key]).strip().lower()) for key in _FLAGS if key in raw}
    return Wishes(
        "" if controlled else share(str(raw.get(names.USER_ANNOTATION) or "")[:_LONGEST_USER]),
        flags.get(names.HOLD_ANNOTATION) is True,
        flags.get(names.EVICTABLE_ANNOTATION) is False,
        flags.get(names.MOVABLE_ANNOTATION),
        flags.get(names.MIX_TYPES_ANNOTATION) is True,
        Fields(raw).time(names.YIELDED_ANNOTATION),
        Fields(raw).time(names.MOVED_ANNOTATION),
        tuple(
            f"{key} is ignored: {show(raw[key])} is not true or false"
            for key, flag in flags.items()
            if flag is None
        ),
    )

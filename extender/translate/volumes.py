"""A pod's volumes, as far as they decide where it can run."""

from extender.translate.fields import Fields
from extender.translate.sharing import share

# Inline disks count against a node's attach limit, or conflict with other pods' use of them.
_ATTACHABLE = frozenset(
    {"awsElasticBlockStore", "azureDisk", "azureFile", "cinder", "gcePersistentDisk"}
    | {"iscsi", "portworxVolume", "rbd", "vsphereVolume"}
)
_WITH_STORAGE = _ATTACHABLE | {"persistentVolumeClaim", "ephemeral"}


def read_volumes(spec: Fields, pod: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The names of its claims, and the fields whose effect on placement the model cannot see."""
    if all(map(_WITH_STORAGE.isdisjoint, spec.mappings("volumes"))):
        return (), ()
    claims = []
    disks: set[str] = set()
    for volume in spec.children("volumes"):
        if volume.has("persistentVolumeClaim"):
            claims.append(share(volume.child("persistentVolumeClaim").required("claimName")))
        elif volume.has("ephemeral"):
            claims.append(f"{pod}-{volume.required('name')}")
        else:
            disks.update(filter(volume.has, _ATTACHABLE.intersection(volume.raw)))
    return tuple(dict.fromkeys(claims)), tuple(f"spec.volumes.{d}" for d in sorted(disks))

"""What a resource's name says about it."""

import re
from functools import lru_cache

from extender.objects.needs import Amounts
from extender.objects.team import DEVICES_SUFFIX

# Network devices, host devices, and memory or CPU that is sold under a name of its own.
_NO_ACCELERATOR = re.compile(
    r"rdma|efa$|sriov|hca|infiniband|kubevirt|/.*(nic|eni|mem|cores|ipv4|cpu|fuse|kvm)", re.I
)


def is_extended(name: str) -> bool:
    """Whether a device plugin, a DeviceClass or an administrator provides it."""
    return "/" in name


@lru_cache(1024)
def is_accelerator(name: str) -> bool:
    """Every extended resource is one, unless its name says that it is something else."""
    return is_extended(name) and not _NO_ACCELERATOR.search(untyped(name)[0])


def is_gpu(name: str) -> bool:
    """The accelerators that pages and tables add up: whole GPUs of any make."""
    return name.endswith("/gpu")


def counts_as_gpu(name: str) -> bool:
    """DRA drivers call their class of whole GPUs gpu.nvidia.com, gpu.amd.com and so on."""
    return is_gpu(name) or (name.startswith("gpu.") and name.endswith(DEVICES_SUFFIX))


def gpus_in(amounts: Amounts) -> int:
    return sum(amount for name, amount in amounts if is_gpu(name))


def accelerators_in(amounts: Amounts) -> int:
    return sum(amount for name, amount in amounts if is_accelerator(name))


def typed(name: str, node_type: str) -> str:
    """The name under which Teams count a resource on the nodes of one type."""
    return f"{name}@{node_type}"


def untyped(name: str) -> tuple[str, str]:
    """The resource, and the node type if it has one."""
    resource, _, node_type = name.partition("@")
    return resource, node_type


@lru_cache(4096)
def on_type(amounts: Amounts, node_type: str | None) -> Amounts:
    """With each accelerator once more, under its name on that type."""
    if not node_type:
        return amounts
    return (*amounts, *((typed(n, node_type), each) for n, each in amounts if is_accelerator(n)))

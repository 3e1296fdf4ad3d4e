"""What a resource's name says about it."""

import re
from functools import lru_cache

from extender.objects.needs import Amounts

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
    return is_extended(name) and not _NO_ACCELERATOR.search(name)


def is_gpu(name: str) -> bool:
    """The accelerators that pages and tables add up: whole GPUs of any make."""
    return name.endswith("/gpu")


def gpus_in(amounts: Amounts) -> int:
    return sum(amount for name, amount in amounts if is_gpu(name))


def accelerators_in(amounts: Amounts) -> int:
    return sum(amount for name, amount in amounts if is_accelerator(name))

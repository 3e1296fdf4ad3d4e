"""A load balancer before several API servers."""

import collections
import itertools

from tests.e2e.proxies.base import Proxy


class RoundRobinProxy(Proxy):
    """`RoundRobinProxy(plane, old, new)`: every other request for a path goes to each server.

    Turns are kept by path, so that every resource is sure to meet every server. Assign a list of
    URLs to `upstreams` to stage a rolling upgrade.
    """

    def __init__(self, plane, *upstreams):
        super().__init__(plane, *upstreams)
        self._path_turns = collections.defaultdict(itertools.count)

    def upstream_for(self, call):
        upstreams = self.upstreams
        return upstreams[next(self._path_turns[call.path]) % len(upstreams)]

"""`python -m loadtest.ui`: how quick `gangsat ui` is in Chromium, on a small and a large cluster.

The server is the real one. In place of an API server's watches, its process replaces ten pods a
second itself, so the page never rests.
"""

import argparse
import asyncio
import gc
import itertools
import multiprocessing
import random
import socket
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

import orjson
import psutil
from playwright.sync_api import Page

from extender.cli.policy import as_served
from extender.objects.kind import Json
from extender.objects.policy import Policy
from extender.sandbox import builders
from extender.translate import kinds
from extender.ui.mirror import Contact, Mirror
from extender.ui.server import HOST, listen, serve
from extender.ui.tokens import Tokens
from loadtest import objects
from loadtest.browser import chromium, find_chromium

_TEAMS = ("vision", "speech", "language", "robotics", "search", "safety")
_MARKER = "vision/marker"


def cluster(nodes: int) -> Iterator[Json]:
    """Nine tenths full: gangs of whole nodes, and on three nodes in ten, eight jobs of one GPU.

    Each node also runs three daemons, and a gang waits for every 25 nodes.
    """
    rng = random.Random(1)
    yield from builders.priority_classes()
    for team in _TEAMS:
        yield from (builders.namespace(team), builders.team(team, nodes))
    for index in range(nodes):
        node = objects.node(index)
        del node["metadata"]["labels"]["topology.kubernetes.io/zone"]
        node["metadata"]["labels"]["example.com/block"] = f"block-{index // 500}"
        node["spec"]["unschedulable"] = index % 97 == 96
        yield node
        for daemon in range(3):
            yield _of("kube-system", builders.pod(f"daemon{daemon}-{index}", 0, node=_on(index)))
    index = 0
    while index < nodes:
        team, size = rng.choice(_TEAMS), min(rng.choice((2, 4, 8, 16)), nodes - index)
        places, kind = [_on(index + each) for each in range(size)], rng.random()
        if kind < 0.6:
            yield _of(team, builders.pod_group(f"train-{index}", size, disrupt_all=True))
            for pod, node in zip(builders.members(f"train-{index}", size, 8), places, strict=True):
                pod["spec"] |= {"nodeName": node, "priorityClassName": "low"}
                yield _of(team, pod)
        elif kind < 0.9:
            for node, gpu in itertools.product(places, range(8)):
                pod = builders.pod(f"sweep-{node}-{gpu}", node=node, priority="low")
                yield _of(rng.choice((team, "search")), pod)
        index += size
    for waiting in range(nodes // 25):
        team = rng.choice(_TEAMS)
        yield from (_of(team, each) for each in builders.gang(f"queued-{waiting}", 4, 16))


def _on(index: int) -> str:
    return objects.node_name(index)


def _of(namespace: str, item: Json) -> Json:
    item = objects.admitted(item)
    item["metadata"]["namespace"] = namespace
    return item


class Churning(Mirror):
    def __init__(self, nodes: int) -> None:
        super().__init__(f"{nodes} made-up nodes", "default", Contact.LIVE)
        self._nodes = nodes
        for raw in cluster(nodes):
            self.put(kinds.kind_of(raw), raw)
        gc.freeze()

    async def run(self) -> None:
        """The marker's pod is named for the time, which tells how old a page is."""
        self.put(kinds.OWN_GROUP, _of("vision", builders.pod_group("marker", 1)))
        for turn in itertools.count():
            name = f"at-{time.time():.3f}"
            pod = builders.pod(name, 1, group="marker", node=_on(turn % self._nodes))
            self.put(kinds.POD, _of("vision", pod))
            await asyncio.sleep(0.1)
            self.drop(kinds.POD, "vision", name)


def _serve(nodes: int, listener: socket.socket, tokens: Tokens) -> None:
    serve(Churning(nodes), partial(as_served, Policy(schedulers=None)), listener, tokens)


def _cpu(processes: Iterable[psutil.Process]) -> float:
    seconds = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])  # with the children that have ended
    return seconds


def _timed(name: str, action: Callable[[int], object], times: int) -> dict[str, float]:
    """Medians. The CPU is that of server and browser together, which other load changes little."""
    elapsed, used = [], []
    for turn in range(times):
        processes = psutil.Process().children(recursive=True)
        before, began = _cpu(processes), time.perf_counter()
        action(turn)
        elapsed.append(time.perf_counter() - began)
        used.append(_cpu(processes) - before)
    return {f"{name}, s": statistics.median(elapsed), f"{name}, CPU s": statistics.median(used)}


def measure(page: Page, address: str, server: psutil.Process) -> dict[str, float]:
    def painted(selector: str) -> None:
        page.wait_for_function("s => document.querySelector(s)", arg=selector, polling=25)
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def load(turn: int) -> None:
        page.goto(address)
        painted("#map")

    def click(turn: int) -> None:
        page.evaluate("node => document.querySelector(`[href='?node=${node}']`).click()", _on(turn))
        painted(f"#map .on[href='?node={_on(turn)}'], #map .on > [href='?node={_on(turn)}']")

    def search(turn: int) -> None:
        page.fill("#search", _TEAMS[turn])
        painted(f"#detail [href^='?job={_TEAMS[turn]}']")

    def age() -> float:
        page.wait_for_timeout(370)
        name = page.evaluate("document.querySelector('#detail details td').textContent")
        return time.time() - float(name.removeprefix("at-"))

    def plan(turn: int) -> None:
        page.fill("#manifest", orjson.dumps(builders.gang("new", 16, 8, priority="high")).decode())
        page.click("#trial button")
        painted("#map .has-placed")

    page.set_default_timeout(120_000)
    load(0)
    figures = _timed("open the page", load, 3) | _timed("click a node", click, 5)
    figures |= _timed("search", search, 3)
    page.goto(f"{address}?job={_MARKER}")
    began, used = time.perf_counter(), sum(server.cpu_times()[:2])
    figures["age of what is shown, s"] = statistics.median(age() for _ in range(15))
    figures["server, cores"] = (sum(server.cpu_times()[:2]) - used) / (time.perf_counter() - began)
    page.goto(f"{address}?plan=new")
    figures |= _timed("plan a manifest", plan, 1)
    figures["server, MiB"] = server.memory_info().rss / 2**20
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[100, 5000])
    sizes, results = parser.parse_args().nodes, []
    with chromium(find_chromium() or sys.exit("error: chromium is not on PATH")) as browser:
        for nodes in sizes:
            tokens = Tokens()
            with listen(0) as listener:
                server = multiprocessing.get_context("spawn").Process(
                    target=_serve, args=(nodes, listener, tokens)
                )
                server.start()
                try:
                    page = browser.new_page(viewport={"width": 1600, "height": 1000})
                    address = f"http://{HOST}:{listener.getsockname()[1]}/"
                    cookie = {"name": tokens.cookie, "value": tokens.token, "url": address}
                    page.context.add_cookies([cookie])
                    results.append(measure(page, address, psutil.Process(server.pid)))
                    page.close()
                finally:
                    server.terminate()
                    server.join()
    print(f"{'nodes':26}", *(f"{nodes:8}" for nodes in sizes), "   ratio")
    for name in results[0]:
        ratio = results[-1][name] / max(results[0][name], 1e-3)
        print(f"{name:26}", *(f"{each[name]:8.2f}" for each in results), f"{ratio:8.1f}")


if __name__ == "__main__":
    main()

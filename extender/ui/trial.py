"""A pasted manifest, planned as `plan --live` would, on a copy in a process of its own.

So no manifest can change what the page shows or hold it up, and one that takes too long is killed.
This module is also that process's program.
"""

import asyncio
import contextlib
import gc
import pickle
import secrets
import sys
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import orjson

from extender.cluster.state import Cluster
from extender.files.documents import documents_in
from extender.objects.policy import Policy
from extender.planning.trees.waiting import waiting_trees
from extender.simulation.planner import Planned
from extender.translate.errors import BadInput
from extender.views.page import drawing
from extender.views.planning import plan_up_to
from extender.views.plans import notes, unserved
from extender.views.progress import Progress
from extender.views.racks import picture_of
from extender.views.whatif import in_namespace, overlay

MAX_BYTES = 1 << 20
MAX_SECONDS = 60.0
_KEPT = 16
_NO_TREE = (
    'it holds no gang to plan. Add a PodGroup, or give a Job the annotation gangsat.io/gang: "true"'
)


# The policy for a cluster and the schedulers that are asked about. It has to pickle.
PolicyFor = Callable[[Cluster, Collection[str]], Policy]
_Answer = tuple[list[Planned], str, list[str]]


class Trial(NamedTuple):
    manifest: str
    at: float
    results: Sequence[Planned] = ()
    drawing: str = ""  # markup
    notes: Sequence[str] = ()
    error: str = ""


class Trials:
    """The last few, by token. One is planned at a time."""

    def __init__(self, policy: PolicyFor, seconds: float = MAX_SECONDS) -> None:
        self.kept: dict[str, Trial] = {}
        self.busy = False
        self._policy, self._seconds = policy, seconds

    async def plan(self, manifest: bytes, objects: list[bytes], namespace: str, now: float) -> str:
        self.busy = True
        try:
            answer = await self._ask(
                pickle.dumps((manifest, objects, namespace, now, self._policy))
            )
        finally:
            self.busy = False
        text, token = manifest.decode(errors="replace"), secrets.token_hex(6)
        if isinstance(answer, str):
            self.kept[token] = Trial(text, now, error=answer)
        else:
            self.kept[token] = Trial(text, now, *answer)
        if len(self.kept) > _KEPT:
            del self.kept[next(iter(self.kept))]
        return token

    async def _ask(self, question: bytes) -> str | _Answer:
        pipe = asyncio.subprocess.PIPE
        # -P: a folder named like one of our packages, where the user stands, is not imported.
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe, start_new_session=True
        )
        try:
            output, _ = await asyncio.wait_for(child.communicate(question), self._seconds)
        except TimeoutError:
            return (
                f"planning was stopped after {self._seconds:g} s; `gangsat plan` has no such limit"
            )
        finally:
            with contextlib.suppress(ProcessLookupError):
                child.kill()
            await child.wait()
        if child.returncode:
            return "planning failed; the terminal of `gangsat ui` says why"
        answer: str | _Answer = pickle.loads(output)
        return answer


def _plan(
    manifest: bytes, objects: list[bytes], namespace: str, now: float, policy_for: PolicyFor
) -> str | _Answer:
    said: list[str] = []
    try:
        documents = list(documents_in(manifest, "manifest"))
        in_namespace(documents, namespace)
        cluster, roots = overlay(list(map(orjson.loads, objects)), documents, now, said.append)
        asked = [tree for tree in waiting_trees(cluster) if tree.root in roots]
        policy = policy_for(cluster, {pod.scheduler for tree in asked for pod in tree.pending()})
    except BadInput as error:
        return str(error)
    if not asked:
        return _NO_TREE
    planned = plan_up_to(cluster, policy, now, asked, Progress(print))
    results = [result for result in planned if result.tree.root in roots]
    ahead = [r.tree.root for r in planned if r.decision.assignments and r.tree.root not in roots]
    said += [f"room goes first to {root}, which is ahead in the queue" for root in ahead[:3]]
    said += [*notes(asked), *unserved(cluster, asked, ["gangsat"])]
    # The map beside it shows the nodes that stay as they are.
    return results, drawing(results, picture_of(cluster, results, small=0)), said


if __name__ == "__main__":
    gc.disable()
    sys.stdout.buffer.write(pickle.dumps(_plan(*pickle.load(sys.stdin.buffer))))

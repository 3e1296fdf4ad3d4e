"""The real server in a thread, on a cluster that the test changes."""

import asyncio
import json
import re
import threading
from contextlib import contextmanager
from functools import partial

import uvicorn

from extender.cli.policy import as_served
from extender.files import load_documents
from extender.files.documents import documents_in
from extender.objects.names import HISTORY_LABEL
from extender.objects.policy import Policy
from extender.sandbox.process import Process, free_port
from extender.translate.kinds import kind_of
from extender.ui.mirror import Contact, Mirror
from extender.ui.server import HOST, application, listen
from extender.ui.tokens import Tokens
from extender.ui.trial import Trials
from tests.e2e.harness.cluster import flatten
from tests.e2e.harness.commands import GANGSAT
from tests.extender.views.helpers import manifest, stored, within

POLICY = partial(as_served, Policy(schedulers=None))
TOKENS = Tokens("of-the-tests")  # the `page` fixture has its cookie
NOW = 1_893_456_600.0  # ten minutes after `stored` objects were made


def mirror_of(*objects):
    mirror = Mirror("a test cluster", "default", Contact.LIVE)
    mirror.now = lambda: NOW
    add(mirror, *objects)
    return mirror


def add(mirror, *objects):
    for raw in load_documents(documents_in(manifest(objects).encode(), "test"), now=NOW - 600):
        mirror.put(kind_of(raw), raw)


def preempted(name, message, namespace="default"):
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{name}.1", "labels": {HISTORY_LABEL: "true"}},
        "involvedObject": {"uid": f"uid-of-{name}", "namespace": namespace, "name": name},
        "reason": "Preempted",
        "message": message,
        "eventTime": "2030-01-01T00:08:00.000000Z",
    }
    return stored(within(namespace, event))


def pasted(*objects):
    return json.dumps(list(flatten(objects)))


class Served:
    def __init__(self, mirror, port):
        self.mirror, self.port, self.url = mirror, port, f"http://{HOST}:{port}/"
        self.loop = asyncio.new_event_loop()

    def change(self, action):
        """Between two requests, as a watch would."""
        self.loop.call_soon_threadsafe(action)


@contextmanager
def serving(*objects, port=0):
    mirror = mirror_of(*objects)
    app = application(mirror, Trials(POLICY), TOKENS)
    options = {"log_config": None, "lifespan": "off", "ws": "none", "timeout_graceful_shutdown": 1}
    server = uvicorn.Server(uvicorn.Config(app, **options))
    with listen(port) as listener:
        served = Served(mirror, listener.getsockname()[1])
        thread = threading.Thread(
            target=served.loop.run_until_complete, args=[server.serve([listener])]
        )
        thread.start()
        try:
            yield served
        finally:
            server.should_exit = True
            thread.join()
            served.loop.close()


@contextmanager
def ui(folder, *flags):
    """The command itself. `url` is the link that it printed."""
    port = free_port()
    process = Process("ui", [*GANGSAT, "ui", "--port", str(port), *map(str, flags)], folder)
    process.url = f"http://127.0.0.1:{port}"
    process.ready = lambda: process.get("/")[0] == 401
    with process:
        process.url = re.findall(r"http://\S+\?token=\S+", process.tail())[-1]
        yield process

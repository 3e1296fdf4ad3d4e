"""Start gangsat on a saved cluster, and load its four verbs with Locust.

Fails if any reply is wrong. Percentiles go to `locust_stats.csv`, the report to `report.html`.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import orjson

from extender.sandbox.errors import SandboxError
from extender.sandbox.process import Process, fetch, free_port
from loadtest.service import usage
from loadtest.webhooks import saved


class Server(Process):
    def __init__(self, snapshot: Path, folder: Path) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "extender", "serve", "--snapshot", str(snapshot)]
        command += ["--port", str(port), "--evictions-per-minute", "100000"]
        super().__init__("gangsat", command, folder)

    def ready(self) -> bool:
        return fetch(f"{self.url}/readyz")[0] == 200


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m loadtest.webhooks", description=__doc__)
    parser.add_argument("--nodes", type=int, default=500, help="node names in a call")
    parser.add_argument("--users", type=int, default=10)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--out", type=Path, default=Path("loadtest/results/webhooks"))
    options = parser.parse_args(arguments)
    if min(options.nodes, options.users, options.seconds) < 1:
        parser.error("--nodes, --users and --seconds must be at least 1")
    out = options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    (out / "gangsat.log").unlink(missing_ok=True)

    with tempfile.TemporaryDirectory() as folder:
        snapshot = Path(folder) / "cluster.json"
        items = saved.cluster(options.nodes)
        snapshot.write_bytes(orjson.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        try:
            with Server(snapshot, out) as server:
                usage.settle([server])
                before = usage.cpu(server)
                code = _locust(server.url, snapshot, options.users, options.seconds, out)
                cpu, memory = usage.cpu(server) - before, usage.resident(server)
        except SandboxError as error:
            print(f"loadtest: {error}", file=sys.stderr)
            return 1
    print(f"gangsat used {cpu:.1f} s of CPU and {memory:.0f} MiB. Report: {out / 'report.html'}")
    return code


def _locust(url: str, snapshot: Path, users: int, seconds: int, out: Path) -> int:
    here = Path(__file__).resolve().parent
    command = [sys.executable, "-m", "locust", f"--locustfile={here / 'locustfile.py'}"]
    command += ["--headless", "--only-summary", "--loglevel=WARNING", "--stop-timeout=40"]
    command += [f"--host={url}", f"--snapshot={snapshot}", f"--run-time={seconds}s"]
    command += [f"--users={users}", f"--spawn-rate={users}"]
    command += [f"--csv={out / 'locust'}", f"--html={out / 'report.html'}"]
    return subprocess.run(command, cwd=here.parents[1], stdin=subprocess.DEVNULL).returncode


if __name__ == "__main__":
    sys.exit(main())

"""A training loop that tells gangsat when it last saved, for `--victim-cost work`.

It annotates its Job, named by JOB_NAME, so one member reports for the whole gang. Its service
account needs `patch` on that Job. Only the standard library is used.
"""

import json
import os
import ssl
import urllib.request
from datetime import UTC, datetime
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def report_checkpoint(job: str, server: str = "https://kubernetes.default.svc") -> None:
    namespace = (ACCOUNT / "namespace").read_text()
    now = datetime.now(UTC).isoformat(timespec="seconds")
    request = urllib.request.Request(
        f"{server}/apis/batch/v1/namespaces/{namespace}/jobs/{job}",
        json.dumps({"metadata": {"annotations": {"gangsat.io/checkpointed-at": now}}}).encode(),
        {
            "Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}",
            "Content-Type": "application/merge-patch+json",
        },
        method="PATCH",
    )
    trust = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    try:
        urllib.request.urlopen(request, timeout=10, context=trust).close()
    except OSError as error:  # a report that is lost must not stop the training
        print(f"the checkpoint was not reported: {error}")


def train(steps: int, save_every: int) -> None:
    weights = 0.0
    for step in range(1, steps + 1):
        weights += 1 / step  # your training step
        if step % save_every == 0 and os.environ.get("JOB_COMPLETION_INDEX", "0") == "0":
            Path("checkpoint.json").write_text(json.dumps({"step": step, "weights": weights}))
            report_checkpoint(os.environ["JOB_NAME"])


if __name__ == "__main__":
    train(steps=1000, save_every=100)

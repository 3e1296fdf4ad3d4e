"""Other ways to configure the scheduler."""

import ssl

import pytest

from extender.sandbox.builders import gang, nodes, pod
from extender.sandbox.shipped import read_manifests, shipped
from tests.e2e.harness import issue

whole_nodes = pytest.mark.scheduler(extender_settings={"nodeCacheCapable": False})


@whole_nodes
def test_without_a_node_cache_a_gang_preempts_and_binds(cluster):
    cluster.create(nodes(3, gpus=1), pod("low", priority="low", node="node-0"))
    cluster.create(job := gang("job", 3, priority="high"))

    assert len(set(cluster.wait_bound(job).values())) == 3
    assert cluster.victims() == ["low"]


@whole_nodes
def test_without_a_node_cache_ungrouped_pods_bind_and_preempt(cluster):
    cluster.create(nodes(2, gpus=1), pod("low", priority="low"), pod("medium", priority="medium"))
    before = cluster.wait_bound("low", "medium")

    cluster.create(pod("high", priority="high"))

    assert cluster.wait_bound("high") == {"high": before["low"]}
    assert cluster.victims() == ["low"]


def test_the_clusters_own_scheduler_reaches_gangsat_with_mutual_tls(cluster, tmp_path):
    """default-scheduler.yaml as shipped, but for the address and the files' paths."""
    [config] = read_manifests(shipped("scheduler-config/default-scheduler.yaml"))
    name = config["extenders"][0]["tlsConfig"]["serverName"]
    authority = issue.authority()
    ca, _ = map(str, authority.write(tmp_path, "ca"))
    cert, key = map(str, issue.server(authority, [name, "127.0.0.1"]).write(tmp_path, "server"))
    own_cert, own_key = map(str, issue.client(authority).write(tmp_path, "client"))
    probe = ssl.create_default_context(cafile=ca)
    probe.load_cert_chain(own_cert, own_key)
    flags = ["--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca]
    extender = cluster.stack.replace_extender(
        [*flags, "--scheduler-name", "default-scheduler"], tls=probe
    )
    files = {"serverName": name, "caFile": ca, "certFile": own_cert, "keyFile": own_key}
    cluster.stack.replace_scheduler(
        {
            "file": "default-scheduler.yaml",
            "extender_url": extender.url,
            "extender_settings": {"tlsConfig": files},
        }
    )

    cluster.create(nodes(2, gpus=1), job := gang("job", 2, scheduler="default-scheduler"))

    cluster.wait_bound(job)
    cluster.wait_group("job", "Scheduled")


def test_both_shipped_files_call_the_extender_alike_and_never_ignore_it():
    def calls(name):
        [config] = read_manifests(shipped("scheduler-config") / name)
        address = {"urlPrefix", "enableHTTPS", "tlsConfig"}
        return [{k: v for k, v in each.items() if k not in address} for each in config["extenders"]]

    assert calls("default-scheduler.yaml") == calls("second-scheduler.yaml")
    assert not any(each.get("ignorable") for each in calls("second-scheduler.yaml"))

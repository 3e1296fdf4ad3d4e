"""One run of `gangsat doctor`."""

from datetime import UTC, datetime

import yaml

from extender.doctor.cluster import check_cluster
from extender.doctor.config import SchedulerConfig, check_config, read_config
from extender.doctor.finding import Finding, error, warning
from extender.doctor.settings import Serving, serving
from extender.doctor.survey import Surveyed, survey
from extender.files.documents import read_documents
from extender.translate.errors import BadInput
from extender.translate.selectors import parse_selector
from extender.views.kubeconfig import kubeconfigs
from extender.views.live import Live


def examine(
    file: str | None, namespace: str, name: str, kubeconfig: str | None, context: str | None
) -> list[Finding]:
    """With a file and no kubeconfig anywhere, only the file is checked. Raises `BadInput`."""
    config = None
    if file:
        config = read_config([each.raw for each in read_documents([file])], file)
        if not (kubeconfig or context or kubeconfigs()):
            skipped = warning("access", "no cluster was checked", "pass --kubeconfig")
            return [*check_config(config, Serving()), skipped]
    found = Live(kubeconfig, context).ask(lambda client: survey(client, namespace, name))
    flags = serving(found.serve_command) if found.serve_command else Serving()
    try:
        parse_selector(flags.pool)
    except BadInput as problem:
        raise problem.at(f"Deployment {namespace}/{name}: --node-selector") from None
    try:
        config = config or _installed_config(found)
    except BadInput as problem:
        rest = [error("verbs", str(problem), "restore it from deploy/")]
    else:
        unseen = "the scheduler's configuration was not checked"
        fix = "pass its file as --scheduler-config"
        minor = found.scheduler_minor
        rest = check_config(config, flags, minor) if config else [warning("verbs", unseen, fix)]
    return [*check_cluster(found, flags, config, datetime.now(UTC)), *rest]


def _installed_config(found: Surveyed) -> SchedulerConfig | None:
    if found.config_map is None:
        return None
    if not found.config_map:
        raise BadInput("", "the ConfigMap that the scheduler mounts does not exist")
    where = f"ConfigMap {found.namespace}/{found.config_map['metadata']['name']}"
    try:
        texts = found.config_map.get("data", {}).values()
        return read_config([yaml.safe_load(text) for text in texts], where)
    except yaml.YAMLError as problem:
        raise BadInput("", f"is not YAML: {' '.join(str(problem).split())}", where) from None

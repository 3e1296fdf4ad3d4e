"""The Spark operator's SparkApplication: a driver, and the executors that the driver creates."""

import re

from extender.objects import names
from extender.objects.kind import Json
from extender.translate.fields import Fields, copied, part
from extender.translate.groups.common import Definition
from extender.translate.groups.jobs import Workings, replicas

# The keys of `sparkConf` that are read.
SETTINGS = re.compile(
    r"spark\.(kubernetes\.)?((driver|executor)\.)?(instances|(request\.)?cores|(pyspark\.)?memory"
    r"|memoryOverhead(Factor)?|memory\.offHeap\.(enabled|size)|node\.selector\..+)"
)
_SIZE = re.compile(r"([0-9]{1,15})(?:([kmgtp])i?b?|(b))?")
_LEAST_OVERHEAD = 384  # MiB
_COPIED = ("affinity", "tolerations", "schedulerName", "priorityClassName", "hostNetwork")


def workings(source: Definition) -> Workings:
    spec = source.spec
    dynamic, executor = spec.child("dynamicAllocation"), spec.child("executor")
    conf = spec.child("sparkConf")
    count = executor.integer("instances", int(_number(conf, "spark.executor.instances", 2)), 0)
    if dynamic.flag("enabled"):
        stated = (dynamic.integer(key, 0, 0) for key in ("initialExecutors", "minExecutors"))
        count = max(executor.integer("instances", 0, 0), *stated)
    pod_sets = []
    if spec.text("mode", "cluster") == "cluster":
        pod_sets.append(
            replicas(source, _template(spec, "driver"), "driver", 1, _marks(source, "driver"))
        )
    template, marks = _template(spec, "executor"), _marks(source, "executor")
    pod_sets.append(replicas(source, template, "exec", count, marks, late=bool(pod_sets)))
    return Workings(pod_sets, {"minMember": 1}, len(pod_sets) - 1 + count)


def _marks(source: Definition, role: str) -> dict[str, str]:
    return {names.SPARK_APP: source.name, "spark-role": role}


def _template(spec: Fields, role: str) -> Fields:
    """The pod that Spark builds, with what the operator's webhook adds to it."""
    own, conf = spec.child(role), spec.child("sparkConf")
    template = copied(own.mapping("template"))
    pod = part(template, "spec")
    cores = own.integer("cores", 0, 0) or conf.text(f"spark.{role}.cores", "1")
    requests: Json = {
        "cpu": own.text("coreRequest")
        or conf.text(f"spark.kubernetes.{role}.request.cores")
        or cores,
        "memory": f"{_memory(spec, role)}Mi",
    }
    if gpu := own.child("gpu").text("name"):
        requests[gpu] = own.child("gpu").integer("quantity", 0, 0)
    main, *others = Fields(pod).mappings("containers") or [{"name": role}]
    part(main, "resources", "requests").update(requests)
    pod["containers"] = [main, *others, *own.mappings("sidecars")]
    pod["initContainers"] = [
        *Fields(pod).mappings("initContainers"),
        *own.mappings("initContainers"),
    ]
    pod |= {key: own.raw[key] for key in _COPIED if own.has(key)}
    if scheduler := spec.text("batchScheduler"):
        pod["schedulerName"] = scheduler
    selector = part(pod, "nodeSelector")
    for prefix in ("spark.kubernetes.node.selector.", f"spark.kubernetes.{role}.node.selector."):
        selector |= {k.removeprefix(prefix): v for k, v in conf.raw.items() if k.startswith(prefix)}
    selector |= {**spec.labels("nodeSelector"), **own.labels("nodeSelector")}
    for key in ("labels", "annotations"):
        part(template, "metadata", key).update(own.labels(key))
    return Fields(template, own.path, own.errors)


def _memory(spec: Fields, role: str) -> int:
    """In MiB: the heap, its overhead, and an executor's memory beside the heap."""
    own, conf = spec.child(role), spec.child("sparkConf")
    heap = _mebibytes(own, "memory") or _mebibytes(conf, f"spark.{role}.memory") or 1024
    usual = 0.4 if spec.text("type") in ("Python", "R") else 0.1
    usual = _number(conf, "spark.kubernetes.memoryOverheadFactor", usual)
    factor = _number(spec, "memoryOverheadFactor", usual)
    factor = _number(conf, f"spark.{role}.memoryOverheadFactor", factor)
    overhead = _mebibytes(own, "memoryOverhead") or _mebibytes(conf, f"spark.{role}.memoryOverhead")
    total = heap + (overhead or max(int(heap * factor), _LEAST_OVERHEAD))
    if role == "executor" and spec.text("type") == "Python":
        total += _mebibytes(conf, "spark.executor.pyspark.memory")
    if role == "executor" and conf.text("spark.memory.offHeap.enabled") == "true":
        total += _mebibytes(conf, "spark.memory.offHeap.size", bare=0)
    return total


def _mebibytes(fields: Fields, key: str, bare: int = 20) -> int:
    """A size as Java spells it; 0 if absent. A number without a unit is shifted by `bare` bits."""
    found = _SIZE.fullmatch(str(fields.raw.get(key) or 0).strip().lower())
    if not found:
        fields.wrong(key, "a size such as 512m or 16g")
        return 0
    unit = found[2] or found[3]
    return int(found[1]) << (10 * "bkmgtp".index(unit) if unit else bare) >> 20


def _number(fields: Fields, key: str, default: float) -> float:
    text = str(fields.raw.get(key) or default)
    if not re.fullmatch(r"[0-9]{0,9}\.?[0-9]{1,9}", text):
        fields.wrong(key, "a number")
        return default
    return float(text)

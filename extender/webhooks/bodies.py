"""The extender protocol's bodies. Only what is used is checked; unknown fields are ignored."""

from collections.abc import AsyncIterable, Mapping
from functools import cache, cached_property
from typing import Annotated, Any, NotRequired, Self, TypeVar

import orjson
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    Field,
    GetPydanticSchema,
    ValidationError,
    model_validator,
    with_config,
)
from pydantic_core import PydanticCustomError
from typing_extensions import TypedDict

from extender.objects.kind import Json

# Above 5,000 whole Node objects, as a scheduler without `nodeCacheCapable` sends them.
MAX_BODY = 128 * 1024 * 1024
MAX_VALUES = 5_000_000  # each costs up to 100 bytes once decoded, however few it takes in the body
MAX_NODES = 100_000
MAX_VICTIMS = 200_000

_PROBLEMS = {
    "missing": "is required",
    "string_too_short": "is required",
    "string_type": "must be a string",
    "list_type": "must be a list",
    "dict_type": "must be an object",
    "model_type": "must be an object",
}


class BadRequest(Exception):
    def __init__(self, field: str, problem: str, status: int = 400) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.status = status

    @classmethod
    def of(cls, error: Mapping[str, Any]) -> Self:
        """From one of pydantic's validation errors."""
        field = ""
        for step in error["loc"]:
            keyed = isinstance(step, int) or field.endswith("Victims")
            field += f"[{str(step)[:253]}]" if keyed else f".{step}"
        status = 413 if error["type"] == "too_many" else 400
        return cls(field[1:] or "body", _PROBLEMS.get(error["type"], error["msg"]), status)


async def collect(chunks: AsyncIterable[bytes], announced: int) -> bytes:
    """A whole body. One that is too large is refused as soon as that shows, and never decoded."""
    body, size, values, offers = [], 0, 0, 0
    if announced <= MAX_BODY:
        async for chunk in chunks:
            body.append(chunk)
            if (size := size + len(chunk)) > MAX_BODY:
                break
            if 0 < announced <= MAX_NODES:  # too short to pass another limit
                continue
            # Each value but the first follows one of these. Those in strings count too.
            if (values := values + sum(map(chunk.count, b",[{"))) > MAX_VALUES:
                raise BadRequest("body", f"has more than {MAX_VALUES} values", 413)
            if (offers := offers + chunk.count(b'"Pods"')) > MAX_NODES:  # one for each offered node
                raise BadRequest("body", f"has more than {MAX_NODES} nodes", 413)
    if max(announced, size) > MAX_BODY:
        raise BadRequest("body", f"is larger than {MAX_BODY} bytes", 413)
    return b"".join(body)


M = TypeVar("M", bound=BaseModel)


def parse(model: type[M], body: bytes) -> M:
    """As JSON, whatever its Content-Type."""
    try:
        return model.model_validate(orjson.loads(body))  # which refuses nesting beyond 1,024
    except orjson.JSONDecodeError as error:
        raise BadRequest("body", f"is not JSON: {error}") from None
    except ValidationError as error:
        raise BadRequest.of(error.errors(include_input=False)[0]) from None


def _few_nodes(nodes: object) -> object:
    """Counts before any is read."""
    if isinstance(nodes, list | dict) and len(nodes) > MAX_NODES:
        raise PydanticCustomError("too_many", "has more than {most} nodes", {"most": MAX_NODES})
    return nodes


def _few_victims(offers: object) -> object:
    if isinstance(offers := _few_nodes(offers), dict):
        fields = (v for each in offers.values() if isinstance(each, dict) for v in each.values())
        if sum(len(pods) for pods in fields if isinstance(pods, list)) > MAX_VICTIMS:
            raise PydanticCustomError(
                "too_many", "has more than {most} pods", {"most": MAX_VICTIMS}
            )
    return offers


T = TypeVar("T")
PerNode = Annotated[list[T], Field(fail_fast=True), BeforeValidator(_few_nodes)]
Text = Annotated[str, Field(min_length=1)]


@with_config(extra="allow")
class Metadata(TypedDict):
    name: Text
    uid: NotRequired[str]


@with_config(extra="allow")
class KubernetesObject(TypedDict):
    """A whole Pod or Node."""

    metadata: Metadata


Whole = Annotated[Json, GetPydanticSchema(lambda _, schema_of: schema_of(KubernetesObject))]


@cache
def _aliases(model: type[BaseModel]) -> dict[str, str | None]:
    return {str(field.alias).lower(): field.alias for field in model.model_fields.values()}


class _GoStruct(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _as_go_reads_it(cls, data: object) -> object:
        """Keys match whatever their case, and null stands for an absent field."""
        if not isinstance(data, dict):
            return data
        keys = _aliases(cls)
        return {keys.get(k.lower(), k): value for k, value in data.items() if value is not None}


class NodeList(_GoStruct):
    items: PerNode[Whole] = Field([], alias="items")


class NodeArgs(_GoStruct):
    """The request of `filter` and `prioritize`, with the nodes by name or whole."""

    pod: Whole = Field(alias="Pod")
    node_names: PerNode[str] | None = Field(None, alias="NodeNames")
    nodes: NodeList | None = Field(None, alias="Nodes")

    @property
    def items(self) -> list[Json] | None:
        return self.nodes.items if self.nodes and self.node_names is None else None

    @cached_property
    def names(self) -> list[str]:
        return self.node_names or [item["metadata"]["name"] for item in self.items or ()]

    @model_validator(mode="after")
    def _has_nodes(self) -> Self:
        if self.node_names is None and self.nodes is None:
            raise BadRequest("NodeNames", "is required, unless Nodes is given")
        return self


class OfferedPod(_GoStruct):
    """Only a UID; or, in NodeNameToVictims, a whole Pod."""

    uid: Text = Field(
        alias="UID", validation_alias=AliasChoices("UID", AliasPath("metadata", "uid"))
    )


class OfferedPods(_GoStruct):
    pods: list[OfferedPod] = Field([], alias="Pods", fail_fast=True)


Offers = Annotated[dict[str, OfferedPods], BeforeValidator(_few_victims)]


class PreemptArgs(_GoStruct):
    """The victims that the scheduler offers on each node, by UID or whole."""

    pod: Whole = Field(alias="Pod")
    by_uid: Offers | None = Field(None, alias="NodeNameToMetaVictims")
    whole: Offers | None = Field(None, alias="NodeNameToVictims")

    @cached_property
    def offers(self) -> dict[str, list[str]]:
        """Victims' UIDs by node."""
        offered = self.by_uid or self.whole or {}
        return {node: [pod.uid for pod in each.pods] for node, each in offered.items()}

    @model_validator(mode="after")
    def _has_offers(self) -> Self:
        if self.by_uid is None and self.whole is None:
            raise BadRequest("NodeNameToMetaVictims", "is required")
        return self


class BindArgs(_GoStruct):
    namespace: Text = Field(alias="PodNamespace")
    name: Text = Field(alias="PodName")
    uid: Text = Field(alias="PodUID")
    node: Text = Field(alias="Node")


class FilterResult(TypedDict):
    """The nodes that pass, in the form that they came in, and the reason for each other one."""

    NodeNames: NotRequired[list[str]]
    Nodes: NotRequired[NodeList]
    FailedNodes: NotRequired[dict[str, str]]
    FailedAndUnresolvableNodes: NotRequired[dict[str, str]]
    Error: str


class HostPriority(TypedDict):
    Host: str
    Score: Annotated[int, Field(ge=0, le=10)]


class PreemptResult(TypedDict):
    """One node with its victims, or none to decline."""

    NodeNameToMetaVictims: dict[str, OfferedPods]


class BindResult(TypedDict):
    Error: str


class RefusedRequest(TypedDict):
    Error: str
    field: str

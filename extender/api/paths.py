"""URL paths of single objects and of collections."""

from urllib.parse import quote


def path_of(api_version: str, plural: str, namespace: str, name: str, subresource: str = "") -> str:
    """An empty `namespace` means cluster scope; an empty `name` means the collection."""
    path = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
    if namespace:
        path += f"/namespaces/{_segment(namespace)}"
    path += f"/{plural}"
    if name:
        path += f"/{_segment(name)}"
    return f"{path}/{subresource}" if subresource else path


def _segment(text: str) -> str:
    """One path segment, whatever the text: never a separator, a query or a step upward."""
    # The server decodes a path before it splits it, so these are quoted twice. They then stand in
    # a name with a "%", which no object can have.
    text = text.replace(".", "%2E") if text in (".", "..") else text.replace("/", "%2F")
    return quote(text, safe="")

"""Builds the document that `apply` validates and stores."""

from __future__ import annotations

from collections.abc import Iterable

from tiffin._definition import Definition, JsonObject
from tiffin.errors import InvalidError
from tiffin.project import Project


def document(
    objects: Iterable[Definition], repo_path: str | None = None
) -> dict[str, list[JsonObject]]:
    sections: dict[str, list[JsonObject]] = {}
    for item in with_dependencies(objects, repo_path):
        sections.setdefault(item._kind, []).append(item._to_json())
    return sections


def with_dependencies(
    objects: Iterable[Definition], repo_path: str | None = None
) -> list[Definition]:
    """`objects` and all that they refer to, each once.

    A `Project` adds nothing, since the configuration names the project.
    """
    found: dict[tuple[str, str], Definition] = {}
    pending = [(checked(item), True) for item in objects]
    for item, listed in pending:  # It grows as dependencies turn up.
        if isinstance(item, Project):
            continue
        if repo_path is not None:
            item._prepare(repo_path)
        known = found.setdefault((item._kind, item.name), item)
        if known is not item and known._to_json() != item._to_json():
            if item._registered and not listed:
                continue  # The registry's copy of something that is being replaced.
            raise InvalidError(
                f"two different {item._kind.replace('_', ' ')} are named {item.name!r}; "
                "give each a name of its own"
            )
        pending += [(dependency, False) for dependency in item._dependencies()]
    return list(found.values())


def checked(item: object) -> Definition:
    if not isinstance(item, Definition):
        raise TypeError(
            f"cannot apply a {type(item).__name__}; "
            "pass entities, data sources, feature views and feature services"
        )
    return item

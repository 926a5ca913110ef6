"""The settings of feature_store.yaml, as an object."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from tiffin._definition import JsonObject


class Settings:
    """Settings as attributes. They may hold credentials, so `repr` shows only their names."""

    def __init__(self, /, **settings: Any) -> None:
        for name, value in settings.items():
            setattr(self, name, Settings(**value) if isinstance(value, Mapping) else value)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the configuration does not set {name!r}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {', '.join(vars(self))}>"

    def _to_json(self) -> JsonObject:
        return {name: _plain(value) for name, value in vars(self).items() if value is not None}


class RepoConfig(Settings):
    """Takes the keys of feature_store.yaml, in place of that file. Opening a store checks them."""

    def __init__(
        self,
        *,
        project: str,
        provider: str = "local",
        registry: str | os.PathLike[str] | Mapping[str, Any] | Settings | None = None,
        online_store: str | Mapping[str, Any] | Settings | None = None,
        offline_store: str | Mapping[str, Any] | Settings | None = None,
        repo_path: str | os.PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(
            project=project,
            provider=provider,
            registry=registry,
            online_store={"type": online_store} if isinstance(online_store, str) else online_store,
            offline_store=(
                {"type": offline_store} if isinstance(offline_store, str) else offline_store
            ),
            repo_path=repo_path,
            **settings,
        )


class RegistryConfig(Settings):
    """The long form of `registry`."""


def _plain(value: object) -> object:
    if isinstance(value, Settings):
        return value._to_json()
    return os.fspath(value) if isinstance(value, os.PathLike) else value

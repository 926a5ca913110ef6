"""Logging the vectors that a feature service serves."""

from __future__ import annotations

import os
from collections.abc import Sequence

from tiffin._definition import JsonObject
from tiffin.errors import UnsupportedError


class FileLoggingDestination:
    """A folder of Parquet files. A relative `path` starts at the repository."""

    def __init__(
        self,
        *,
        path: str | os.PathLike[str],
        s3_endpoint_override: str = "",
        partition_by: Sequence[str] | None = None,
    ) -> None:
        if s3_endpoint_override or partition_by:
            argument = "partition_by" if partition_by else "s3_endpoint_override"
            raise UnsupportedError(
                f"FileLoggingDestination: Tiffin does not support {argument}; "
                "leave it out, and the logs go into one local folder"
            )
        self.path = os.fspath(path)


class LoggingConfig:
    """Logs a share `sample_rate` of the vectors served."""

    def __init__(self, destination: FileLoggingDestination, sample_rate: float = 1.0) -> None:
        if not isinstance(destination, FileLoggingDestination):
            raise UnsupportedError(
                f"LoggingConfig: Tiffin does not log to a {type(destination).__name__}; "
                "use a FileLoggingDestination"
            )
        self.destination = destination
        self.sample_rate = sample_rate

    def _to_json(self) -> JsonObject:
        return {"path": self.destination.path, "sample_rate": self.sample_rate}

    @classmethod
    def _from_json(cls, data: JsonObject) -> LoggingConfig:
        return cls(FileLoggingDestination(path=data["path"]), data.get("sample_rate", 1.0))

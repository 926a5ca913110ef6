"""The formats of a `FileSource`, for files whose extension does not tell."""

from __future__ import annotations

from typing import ClassVar


class FileFormat:
    _name: ClassVar[str]

    def __str__(self) -> str:
        return self._name

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(self._name)


class ParquetFormat(FileFormat):
    _name = "parquet"


class CsvFormat(FileFormat):
    _name = "csv"


class JsonLinesFormat(FileFormat):
    _name = "jsonl"

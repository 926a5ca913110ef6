"""libtiffin, as include/tiffin.h describes it. Times are nanoseconds, and reports are JSON text."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, final

# Features as "view:feature", a service's name, or a service as JSON.
_Selection: TypeAlias = tuple[str, ...] | str | bytes
_Meter: TypeAlias = Callable[[str, int, int], object] | None
_Rows: TypeAlias = Sequence[Mapping[str, Any]] | Mapping[str, Any]

version: str

def parse_time(text: str, /) -> int: ...
def format_time(time: int, /) -> str: ...
def serve_worker(socket: int, /) -> None: ...

@final
class Store:
    def __new__(
        cls,
        repo_path: bytes | None,
        config_file: bytes | None,
        config_text: str | None,
        python: bytes | None,
        /,
    ) -> Store: ...
    def config(self) -> str: ...
    def flush(self) -> None: ...
    def apply(
        self, document: str | None, dry_run: bool, skip_source_validation: bool, meter: _Meter, /
    ) -> str: ...
    def list(self, kind: str, /) -> str: ...
    def describe(self, kind: str, name: str, /) -> str: ...
    def teardown(self, meter: _Meter, /) -> None: ...
    def compact(self, meter: _Meter, /) -> str: ...
    def materialize(
        self,
        views: tuple[str, ...] | None,
        start: int | None,
        end: int | None,
        rebuild: bool,
        meter: _Meter,
        /,
    ) -> str: ...
    def write(self, view: str | None, push_source: str | None, to: int, table: object, /) -> None:
        """`table` is rows, or the capsule of an Arrow stream."""

    def train(
        self,
        selection: _Selection,
        full_names: bool,
        filter_by_created: bool,
        meter: _Meter,
        start: int | None,
        end: int | None,
        stream: object = ...,
        path: bytes = ...,
        sql: str = ...,
    ) -> Training: ...
    def read(
        self, selection: _Selection, rows: _Rows, full_names: bool, at: int | None, /
    ) -> Vectors: ...

@final
class Training:
    """Belongs to one thread of the process that made it."""

    def read(self) -> object:
        """Runs the join, and returns the capsule of an Arrow stream."""

    def write(self, path: bytes, /) -> int: ...

@final
class Vectors:
    def values(self) -> dict[str, list[Any]]: ...
    def statuses(self) -> dict[str, list[str]]: ...
    def event_seconds(self) -> dict[str, list[int]]: ...
    def expired(self) -> dict[str, int]: ...
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...

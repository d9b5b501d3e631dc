"""Frames go in as Arrow files, so that they meet the checks that any file does."""

import hashlib
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ._settings import PathLike
from .errors import DataError, Error, RunWarning

FRAMES_FOLDER = "mltrade-frames"


class ArrowStream(Protocol):
    """A Polars frame, an Arrow table, or whatever else hands over its columns to Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Bars: TypeAlias = "pd.DataFrame | pd.Series[Any] | ArrowStream | PathLike"


def holds_times(values: "pd.Index[Any]") -> bool:
    return values.inferred_type in ("datetime64", "datetime", "date", "period")


def _with_plain_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Names a nameless index of time and symbol, and makes text of a column of mixed types."""
    index = frame.index
    if index.nlevels == 2 and not any(index.names):
        is_time = [holds_times(index.get_level_values(level)) for level in range(2)]
        if sum(is_time) == 1:
            frame = frame.rename_axis(["time" if own else "symbol" for own in is_time])
    mixed = [
        name
        for name, column in frame.items()
        if column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed")
    ]
    return frame.astype(dict.fromkeys(mixed, "string")) if mixed else frame


def table_of(frame: object) -> pa.Table:
    """A Series stands for closes."""
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("close")
    try:
        if isinstance(frame, pd.DataFrame):
            return pa.Table.from_pandas(_with_plain_columns(frame))
        if hasattr(frame, "collect"):  # Polars' lazy frame
            frame = frame.collect()
        if hasattr(frame, "__arrow_c_stream__"):
            return pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError) as failure:
        raise DataError(f"the frame has no Arrow form: {failure}") from failure
    raise DataError(f"give a pandas or Polars frame, or a path, and not a {type(frame).__name__}")


def _write(frame: object, folder: Path) -> Path:
    """The file is named by its content, so runs on the same frame share it."""
    table = table_of(frame).replace_schema_metadata().combine_chunks()
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    content = sink.getvalue()
    file = folder.absolute() / f"frame-{hashlib.sha256(content).hexdigest()[:16]}.arrow"
    if file.exists():
        return file
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
            draft = Path(scratch, file.name)
            draft.write_bytes(content)
            draft.replace(file)
    except OSError as failure:
        raise Error(f"cannot keep the frame in {folder}: {failure}") from failure
    return file


@contextmanager
def _named(file: Path, name: str) -> Iterator[None]:
    """Errors speak of the frame, and not of its file."""
    try:
        yield
    except Error as failure:
        failure.args = (str(failure).replace(str(file), name).replace(file.stem, name),)
        raise


@contextmanager
def temporary_file(data: object, name: str = "the frame") -> Iterator[Path | None]:
    """A path as it is, and a frame as a file that lasts for the block."""
    if data is None or isinstance(data, str | os.PathLike):
        yield None if data is None else Path(data)
        return
    with tempfile.TemporaryDirectory() as folder:
        file = _write(data, Path(folder))
        with _named(file, name):
            yield file


@contextmanager
def kept_file(data: object, out: PathLike | None, name: str = "the frame") -> Iterator[Path | None]:
    """The same, but a frame stays beside the run `out`, to resume and score that."""
    if data is None or isinstance(data, str | os.PathLike):
        yield None if data is None else Path(data)
        return
    runs = Path("runs") if out is None else Path(os.path.abspath(out)).parent
    file = _write(data, runs / FRAMES_FOLDER)
    with _named(file, name):
        yield file


def read_csv(file: Path) -> pd.DataFrame:
    """One of a run's files. Where it has times, they are also the index."""
    types = {"symbol": pa.string(), "cause": pa.string(), "time": pa.timestamp("ns", "UTC")}
    options = pyarrow.csv.ConvertOptions(column_types=types)
    frame: pd.DataFrame = pyarrow.csv.read_csv(file, convert_options=options).to_pandas()
    if "symbol" in frame:
        # For spreadsheets, one that starts like a formula has an apostrophe in front.
        frame["symbol"] = frame["symbol"].str.replace(r"^'(?=[=+\-@])", "", regex=True)
    return frame.set_index("time", drop=False).rename_axis(None) if "time" in frame else frame


def warn(texts: Iterable[str]) -> None:
    for text in texts:
        warnings.warn_explicit(text, RunWarning, "mltrade", 0, "mltrade")

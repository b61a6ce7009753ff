"""Array files: NumPy's .npy and .npz, and text."""

import io
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from myhdl_accel.files.text_matrix import parse_matrix, write_matrix
from myhdl_accel.util.dtypes import has_non_numpy_type
from myhdl_accel.util.errors import InputError
from myhdl_accel.util.files import read_bounded, replace_file

MAX_FILE_BYTES = 1 << 30
_NUMPY_SIGNATURES = (b"\x93NUMPY", b"PK\x03\x04")
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " ", ".dat": " ", "": " "}


class Archive(dict[str, NDArray[Any]]):
    """The arrays of an .npz file, by name."""


def read_array(path: str | PathLike[str]) -> NDArray[Any]:
    """Return the array in a file. Text gives float64, and nothing is unpickled."""
    arrays = read_arrays(path)
    if not isinstance(arrays, Archive):
        return arrays
    if len(arrays) > 1:
        raise InputError(
            f"{path}: it is an archive of {len(arrays)} arrays; "
            "save each array as a .npy or CSV file of its own"
        )
    return arrays.popitem()[1]


def read_arrays(path: str | PathLike[str]) -> NDArray[Any] | Archive:
    """As `read_array`, but an .npz file may have several arrays, which keep their names."""
    content = read_bounded(path, MAX_FILE_BYTES)
    try:
        if content.startswith(_NUMPY_SIGNATURES):
            return _parse_numpy(content)
        return parse_matrix(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is neither a .npy file nor UTF-8 text") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse_numpy(content: bytes) -> NDArray[Any] | Archive:
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        is_small = sum(member.file_size for member in loaded.zip.infolist()) <= MAX_FILE_BYTES
        arrays = Archive(loaded if is_small else {})
    except Exception as error:  # NumPy passes on whatever its header parser or zipfile raises.
        if "allow_pickle" in str(error):
            raise InputError("it contains pickled objects; save a numeric array instead") from None
        raise InputError(f"it is a damaged NumPy file ({error})") from None
    if not arrays or not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise InputError("it is an archive, but not of NumPy arrays of at most 1 GiB in all")
    return arrays


def check_writable(path: Path, array_count: int = 1) -> None:
    """Raise InputError unless the suffix of `path` is a format that holds `array_count` arrays."""
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".npz", *_SEPARATORS):
        raise InputError(f"cannot write {path}: the formats are .npy, .npz, .csv, .tsv and .txt")
    if array_count > 1 and suffix != ".npz":
        raise InputError(f"cannot write {path}: {array_count} arrays need an .npz file")


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Replace `path` atomically, in the format that its suffix gives."""
    check_writable(path, len(arrays))
    suffix = path.suffix.lower()
    arrays = {name: _widen_to_numpy_type(array) for name, array in arrays.items()}
    with replace_file(path) as partial:
        if suffix == ".npz":
            _write_archive(partial, arrays)
            return
        (array,) = arrays.values()
        if suffix == ".npy":
            with partial.open("wb") as file:
                np.save(file, array, allow_pickle=False)
        elif array.dtype.kind not in "biuf":
            raise InputError(f"cannot write {path}: only real numbers suit text; use a .npy file")
        else:
            with partial.open("w", encoding="utf-8") as text:
                write_matrix(text, array, _SEPARATORS[suffix])


def _widen_to_numpy_type(array: NDArray[Any]) -> NDArray[Any]:
    """NumPy's formats lack the types of ml_dtypes, such as bfloat16, float8 and int4."""
    if not has_non_numpy_type(array):
        return array
    return array.astype(np.float32 if "float" in array.dtype.name else np.int8)


def _write_archive(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """As `np.savez`, which cannot take an array named `file` or `allow_pickle`."""
    from zipfile import ZipFile

    with ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)

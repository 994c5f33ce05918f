"""An object on disk, with its arrays as .npy files that are mapped into memory and not read."""

import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np

MapMode = Literal["r", "c"]  # read-only, or copied page by page as it is written to

OUTLINE = "outline.pickle"  # the object, with a file's name in place of each array


def save_mapped(value: object, folder: Path) -> None:
    """Write a new folder."""
    folder.mkdir()
    saved: dict[int, tuple[str, np.ndarray]] = {}  # an array is held, so that no other gets its id

    class Saver(pickle.Pickler):
        def persistent_id(self, part: object) -> str | None:
            if not isinstance(part, np.ndarray) or part.dtype.hasobject or not part.size:
                return None
            return saved.setdefault(id(part), (f"{len(saved)}.npy", part))[0]

    with (folder / OUTLINE).open("wb") as stream:
        Saver(stream).dump(value)
    for name, array in saved.values():
        with (folder / name).open("wb") as stream:
            np.save(stream, array)
            stream.flush()
            os.fsync(stream.fileno())


def load_mapped(folder: Path, mode: MapMode) -> Any:
    """Open a folder that `save_mapped` wrote. It unpickles, so it is not for a folder from elsewhere."""

    class Loader(pickle.Unpickler):
        def persistent_load(self, name: str) -> np.ndarray:
            return np.asarray(np.load(folder / name, mmap_mode=mode))

    with (folder / OUTLINE).open("rb") as stream:
        return Loader(stream).load()


def private_copy(array: np.ndarray) -> np.ndarray:
    """A copy to write to. That of a read-only mapped file takes memory only for the pages that are written."""
    file = array.base
    if (
        isinstance(file, np.memmap)
        and file.mode == "r"
        and file.__array_interface__ == array.__array_interface__
    ):
        with suppress(FileNotFoundError):  # the cache has been cleared since
            return np.asarray(np.load(str(file.filename), mmap_mode="c"))
    return array.copy(order="K")

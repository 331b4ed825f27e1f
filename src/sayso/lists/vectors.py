"""Named vectors, to and from other tools.

Kaldi's formats are read here because the libraries for them run the commands, or load the pickles, that a file names.
"""

import re
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import xxhash

from sayso.arrays import Floats, Ints, distinct
from sayso.errors import ListError
from sayso.files import whole
from sayso.lists import cells
from sayso.lists.folders import files_under
from sayso.lists.lines import Where, lines_of
from sayso.lists.paths import locate, places, quoted, sample, standard

Entries = Iterator[tuple[str, Floats]]

NO_VECTOR = "no_vector"  # The reason given for a recording that has none.
FEW_ABSENT = 20  # More names than this without a vector, if they are most of a list's, mean the wrong file.

_PICKLES = ".pkl", ".pickle", ".pt", ".pth"  # NeMo writes its vectors as one of these.
_KEY = re.compile(rb"(?:\xef\xbb\xbf)?\s*+([^\s\0]++)[ \t]")
_BINARY = re.compile(rb"\0B([FD])(?:V |M \x04\x01\0\0\0)\x04(....)", re.DOTALL)
_TEXT = re.compile(rb"\s*+\[([^\]]*+)\]")
_END = re.compile(rb"\s*+\Z")


@dataclass(frozen=True, eq=False)
class Vectors:
    """Speaker embeddings, as (names, size) `values`. Messages call them by their `source`."""

    names: Sequence[str]
    values: Floats
    source: str = "the vectors"

    def rows(self, names: Sequence[str]) -> Ints:
        """Return each name's row, or -1 if it has no usable vector. Raises ListError if most have none."""
        rows = np.array(places(names, self.names), np.int64)
        rows = np.where(rows >= 0, self.usable[rows], -1)
        absent = [name for name, row in zip(names, rows.tolist(), strict=True) if row < 0]
        if absent and (len(absent) == len(names) or len(absent) > max(FEW_ABSENT, len(names) / 2)):
            raise ListError(
                f"{self.source}: {len(absent):,} of {len(names):,} recordings have no vector, such as "
                f"{sample(absent[:3])}. The vectors have names such as {sample(self.names[:3])}"
            )
        return rows

    @cached_property
    def usable(self) -> Ints:
        """Each row's number, or -1 if it is all zeros or not finite, as toolkits write for unusable audio."""
        fit = np.isfinite(self.values).all(axis=1) & self.values.any(axis=1)
        return np.where(fit, np.arange(len(self.values)), -1)

    @cached_property
    def units(self) -> Floats:
        """The usable vectors at length 1, whatever their scale, and zeros for the others."""
        values = np.where(self.usable[:, None] >= 0, np.asarray(self.values, np.float32), np.float32(0))
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values, dtype=np.float64))[:, None]
        return np.divide(values, lengths, out=values, where=lengths > 0)

    @cached_property
    def contents(self) -> Ints:
        """A number for each row, which exact copies share."""
        return distinct(xxhash.xxh3_128_digest(row.tobytes()) for row in self.values)[1]


def read_vectors(*paths: Where) -> Vectors:
    """Read the vectors of some NumPy files, Kaldi archives, .scp indexes or folders of those.

    A name may come twice, with the same vector.
    """
    found: dict[str, Floats] = {}
    size = 0
    for path in paths:
        empty = True
        for name, vector in _entries(Path(path)):
            if len(vector) != (size := size or len(vector)) or not size:
                raise ListError(f"{path}: {quoted(name)} has {len(vector)} numbers, and earlier vectors have {size}")
            earlier, empty = found.setdefault(standard(name), vector), False
            if earlier is not vector and not np.allclose(earlier, vector, rtol=1e-4, atol=1e-6, equal_nan=True):
                raise ListError(f"{path}: {quoted(name)} has two different vectors")
        if empty:
            raise ListError(f"{path}: there are no vectors in it")
    with np.errstate(over="ignore"):
        return Vectors(list(found), np.array(list(found.values()), np.float32), ", ".join(map(str, paths)))


def check_names(names: Sequence[str], path: Where) -> None:
    """Raise ListError if `write_vectors` would refuse these names or this path, so that it can be known early."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".npz", ".ark"):
        raise ListError(f"{path}: vectors are written as .npz, or as a Kaldi archive ending in .ark")
    if suffix == ".npz":
        return
    if unfit := [name for name in names if name.split() != [name] or not name.isprintable()]:
        raise ListError(f"{path}: a Kaldi archive needs names without spaces, unlike {sample(unfit)}: write .npz")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ListError(f"{path}: a Kaldi archive needs distinct names, unlike {sample(repeated)}: write .npz")


def write_vectors(names: Sequence[str], vectors: Floats, path: Where) -> None:
    """Write float32 vectors (names, size): as .npz with the arrays `names` and `vectors`, or as Kaldi's binary .ark."""
    check_names(names, path)
    vectors = np.asarray(vectors, "<f4")
    if vectors.ndim != 2 or len(vectors) != len(names):
        raise ValueError(f"expected vectors of shape ({len(names)}, size), got {vectors.shape}")
    with whole(path, "wb") as file:
        if Path(path).suffix.lower() == ".npz":
            np.savez(file, names=np.array(names, str), vectors=vectors)
            return
        for name, vector in zip(names, vectors, strict=True):
            file.write(name.encode() + b" \0BFV \4" + struct.pack("<i", len(vector)) + vector.tobytes())


def _entries(path: Path) -> Entries:
    ending = path.suffix.lower()
    if path.is_dir():
        return _in_folder(path)
    if ending in _PICKLES:
        advice = "load it where you trust it, and save its vectors with np.savez(file, names=names, vectors=vectors)"
        raise ListError(f"{path}: it is a Python pickle, which can run any code when it is loaded: {advice}")
    if ending == ".scp":
        return _indexed(path)
    if ending == ".npy":
        return _single(path, path.stem)
    return _zipped(path) if ending == ".npz" or zipfile.is_zipfile(path) else _archived(path)


def _in_folder(folder: Path) -> Entries:
    """Read a folder's archives, or else its .npy files, each of which is named by its path from the folder.

    A .npy file beside archives is no recording's: WeSpeaker keeps the mean of its vectors there.
    """
    files = files_under(folder, lambda name: name.lower().endswith((".ark", ".npz", ".npy", *_PICKLES)))
    archives = [file for file in files if file.suffix.lower() in (".ark", ".npz")]
    singles = [file for file in files if file.suffix.lower() == ".npy"]
    for file in archives or singles or files:
        name = file.relative_to(folder).with_suffix("").as_posix()
        yield from _single(file, name) if file.suffix.lower() == ".npy" else _entries(file)


def _single(path: Path, name: str) -> Entries:
    try:
        with path.open("rb") as file:
            vector = np.lib.format.read_array(file, allow_pickle=False)
    except ValueError as error:
        raise ListError(f"{path}: this is not a whole .npy file of numbers") from error
    if not _is_vector(vector):
        advice = "save a table of vectors beside their names, with np.savez(file, names=names, vectors=vectors)"
        raise ListError(f"{path}: expected one vector of numbers, and its shape is {vector.shape}: {advice}")
    yield name, vector.ravel()


def _is_vector(array: Floats) -> bool:
    return array.dtype.kind in "fiu" and array.shape[-1:] == (array.size,)


def _zipped(path: Path) -> Entries:
    """Read a .npz file: one array of names beside one of vectors, whatever their keys, or an array for each name."""
    try:
        with path.open("rb") as raw, np.lib.npyio.NpzFile(raw) as file:
            arrays = {key: np.asarray(value) for key, value in file.items()}
    except (ValueError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        if "allow_pickle" in str(error):
            advice = "save the names as np.array(names, dtype=str)"
            raise ListError(f"{path}: it holds Python objects, which are unsafe to load: {advice}") from error
        raise ListError(f"{path}: this is not a whole .npz file") from error
    texts = [key for key, each in arrays.items() if each.dtype.kind in "US" and each.ndim]
    tables = [key for key, each in arrays.items() if each.dtype.kind == "f" and each.ndim > 1]
    texts, tables = (["names"] if "names" in arrays else texts), (["vectors"] if "vectors" in arrays else tables)
    pairs: Iterable[tuple[str, Floats]] = arrays.items()
    if len(texts) == len(tables) == 1:
        names, vectors = arrays[texts[0]].ravel().tolist(), np.atleast_2d(arrays[tables[0]])
        if len(names) != len(vectors):
            raise ListError(f"{path}: it has {len(names):,} names for {len(vectors):,} vectors")
        pairs = zip((_text(name) if isinstance(name, bytes) else str(name) for name in names), vectors, strict=True)
    for name, vector in pairs:
        if not _is_vector(vector):
            raise ListError(
                f"{path}: {quoted(name)} is not one vector of numbers. "
                "Expected the arrays `names` and `vectors`, or a vector under each name"
            )
        yield name, vector.ravel()


def _archived(path: Path) -> Entries:
    data, place = path.read_bytes(), 0
    while not _END.match(data, place):
        if not (key := _KEY.match(data, place)) or not (place or _BINARY.match(data, key.end()) or b"[" in data[:999]):
            raise ListError(f"{path}: expected a .npz or .npy file, an .scp index or a whole Kaldi archive of vectors")
        vector, place = _vector_at(data, key.end(), path, name := _text(key[1]))
        yield name, vector


def _indexed(path: Path) -> Entries:
    """Read an .scp index. As in Kaldi, a relative path starts from the current folder or one above the index."""

    @cache
    def archive(name: str) -> bytes:
        for base in (Path(), *path.absolute().parents):
            if file := locate(base, name):
                return file.read_bytes()
        raise ListError(f"{path}: the archive {quoted(name)} is missing")

    for number, line in enumerate(lines_of(path), 1):
        if not (fields := cells.clean(line).split(maxsplit=1)) or fields[0] == "#":
            continue
        if len(fields) < 2 or fields[1].endswith("|"):
            raise ListError(f"{path}, line {number}: expected a name and ARCHIVE:OFFSET. Sayso never runs a command")
        file, colon, offset = fields[1].rpartition(":")
        file, offset = (file, offset) if colon and re.fullmatch("[0-9]{1,18}", offset) else (fields[1], "0")
        yield fields[0], _vector_at(archive(file.strip("\"'")), int(offset), path, fields[0])[0]


def _vector_at(data: bytes, place: int, path: Path, name: str) -> tuple[Floats, int]:
    """Return the vector or one-row matrix that starts at `place`, in binary or as text, and where it ends."""
    try:
        if found := _BINARY.match(data, place):
            vector = np.frombuffer(
                data, f"<{found[1].decode().lower()}", int.from_bytes(found[2], "little"), found.end()
            )
            return vector, found.end() + vector.nbytes
        if (found := _TEXT.match(data, place)) and b"\n" not in found[1].strip():
            return np.array(found[1].split(), np.float64), found.end()
    except ValueError as error:
        raise ListError(f"{path}: the vector of {quoted(name)} is cut off or damaged") from error
    raise ListError(f"{path}: the entry for {quoted(name)} is not one whole, uncompressed vector")


def _text(name: bytes) -> str:
    return name.decode(errors="replace")

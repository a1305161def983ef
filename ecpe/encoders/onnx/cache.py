"""The cache of prepared models: each is exported to ONNX once, into the cache folder."""

import atexit
import hashlib
import os
import shutil
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from ecpe.encoders.onnx.runtime import Network
from ecpe.errors import EcpeWarning, InputError
from ecpe.files import cache_folder, new_folder
from ecpe.loading.downloads import base_files, base_version
from ecpe.loading.manifest import ADAPTER, ADAPTER_CONFIG, HEADS, SPAN_HEAD, Manifest, Precision

LAYOUT = 1  # raise this when a prepared folder's contents change, so that older ones are ignored
T = TypeVar("T")


def load(folder: Path, manifest: Manifest, precision: Precision) -> Network:
    """Return the network of a model folder, exporting it first if it is not in the cache."""

    def write(scratch: Path, into: Path) -> None:
        from ecpe.encoders.onnx.export import prepare

        base = base_files(manifest.base_model, manifest.base_revision, scratch)
        prepare(folder, manifest, base, precision, into)

    name = prepared_name(folder, manifest, precision)
    return cached(name, write, lambda prepared: Network(prepared, manifest))


def prepared_folder(name: str) -> Path:
    """Return the path of the cache entry with this name."""
    return cache_folder() / "encoders" / name


def cached(name: str, write: Callable[[Path, Path], None], read: Callable[[Path], T]) -> T:
    """Return `read` of the named cache entry. If it is missing, `write(scratch, into)` makes it."""
    prepared = prepared_folder(name)
    try:
        if not prepared.exists():
            prepared = _writable(prepared.parent) / prepared.name
            _prepare_once(write, prepared)
    except OSError as error:
        raise InputError(
            f"Cannot prepare the model in {prepared.parent} ({error.strerror or error}). "
            "Free some space there, or set ECPE_CACHE_DIR to another folder."
        ) from error
    try:
        return read(prepared)
    except Exception as error:  # ONNX Runtime's and the tokenizer's errors have no narrower base
        raise InputError(
            f"The prepared model in {prepared} is damaged ({str(error).splitlines()[0]}). "
            "Delete that folder, and it is prepared again."
        ) from error


def prepared_name(folder: Path, manifest: Manifest, precision: Precision) -> str:
    """Return a model's name in the cache: a hash of all that its prepared files are made from."""
    version = base_version(manifest.base_model, manifest.base_revision)
    parts = LAYOUT, manifest.base_model, version, len(manifest.labels), not manifest.span_training
    digest = hashlib.sha256(repr(parts).encode())
    for name in (ADAPTER, ADAPTER_CONFIG, HEADS, SPAN_HEAD):
        if (folder / name).exists():
            digest.update((folder / name).read_bytes())
    return f"{digest.hexdigest()[:16]}-{precision}"


def _writable(encoders: Path) -> Path:
    """Return the folder if it is writable, or else warn and return one that lasts until exit."""
    with suppress(OSError):
        encoders.mkdir(parents=True, exist_ok=True)
    if encoders.is_dir() and os.access(encoders, os.W_OK):
        return encoders
    warnings.warn(
        f"Cannot write to {encoders}, so the model is prepared again at every start. "
        "To keep it, set ECPE_CACHE_DIR to another folder.",
        EcpeWarning,
        1,
    )
    atexit.register(shutil.rmtree, temporary := tempfile.mkdtemp(), ignore_errors=True)
    return Path(temporary)


def _prepare_once(write: Callable[[Path, Path], None], prepared: Path) -> None:
    """Write the cache entry under a file lock, unless another process has written it."""
    from filelock import FileLock

    with FileLock(prepared.with_suffix(".lock")):
        if not prepared.exists():  # another process may have held the lock
            with new_folder(prepared) as folder, tempfile.TemporaryDirectory(dir=folder) as scratch:
                write(Path(scratch), folder)

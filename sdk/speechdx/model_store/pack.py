"""Packs: archives that transfer the models and installed bundles to an offline machine."""

import json
import shutil
import zipfile
import zlib
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from speechdx import limits
from speechdx.errors import InputError, LimitError
from speechdx.files import compute_sha256, replace_atomically
from speechdx.types.progress import Progress, ProgressCallback

FORMAT_VERSION = 1
_INDEX_FILE = "speechdx-pack.json"
_TOP_DIRECTORIES = {"models", "bundles"}


def write_pack(
    home: Path, directories: list[Path], archive: Path, progress: ProgressCallback
) -> None:
    if archive.exists() and not _is_pack(archive):
        raise InputError(f"{archive} exists and is not a speechdx pack. Choose another name.")
    files = [
        file for directory in directories for file in sorted(directory.rglob("*")) if file.is_file()
    ]
    hashes = {}
    with (
        replace_atomically(archive) as temp_path,
        zipfile.ZipFile(temp_path, "w", strict_timestamps=False) as pack,
    ):
        for file_index, file in enumerate(files):
            progress(Progress("Packing", file_index, len(files)))
            name = file.relative_to(home).as_posix()
            hashes[name] = compute_sha256(file)
            pack.write(file, name)
        pack.writestr(_INDEX_FILE, json.dumps({"format": FORMAT_VERSION, "files": hashes}))


def install_pack(archive: Path, home: Path, progress: ProgressCallback) -> list[str]:
    """Verify every file's hash, then install all of them. Return the installed directories."""
    try:
        with zipfile.ZipFile(archive) as pack, ExitStack() as stack:
            hashes = _read_index(pack, archive)
            temp_directories: dict[str, Path] = {}
            for file_index, (name, expected_hash) in enumerate(hashes.items()):
                progress(Progress("Unpacking", file_index, len(hashes)))
                top_directory, directory, *relative_parts = PurePosixPath(name).parts
                relative_directory = f"{top_directory}/{directory}"
                if relative_directory not in temp_directories:
                    temp_directories[relative_directory] = stack.enter_context(
                        replace_atomically(
                            home / relative_directory, keep_replaced=top_directory == "bundles"
                        )
                    )
                target = temp_directories[relative_directory].joinpath(*relative_parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                with pack.open(name) as member, target.open("wb") as file:
                    shutil.copyfileobj(member, file, 1024**2)
                if compute_sha256(target) != expected_hash:
                    raise InputError(f"{archive} is damaged: {name} fails its hash. Copy it again.")
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot read {archive}: {error.strerror}.") from None
    except zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, json.JSONDecodeError:
        raise InputError(f"{archive} is damaged, or is not a pack of speechdx models.") from None
    return list(temp_directories)


def _is_pack(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, _INDEX_FILE).exists()


def _read_index(pack: zipfile.ZipFile, archive: Path) -> dict[str, str]:
    """Validate the pack's size, format and paths, and return the SHA-256 of each file by name."""
    if sum(member.file_size for member in pack.infolist()) > limits.MAX_ARCHIVE_BYTES:
        limit_gb = limits.MAX_ARCHIVE_BYTES // 1024**3
        raise LimitError(f"{archive} unpacks to more than {limit_gb} GB, the limit.")
    with pack.open(_INDEX_FILE) as file:
        index = json.loads(file.read(limits.MAX_TEXT_FILE_BYTES))
    if index["format"] > FORMAT_VERSION:
        raise InputError(f"{archive} is from a newer speechdx. Upgrade this one.")
    hashes = dict(index["files"])
    for name in hashes:
        parts = PurePosixPath(name).parts
        if (
            len(parts) < 3
            or parts[0] not in _TOP_DIRECTORIES
            or ".." in parts
            or set(name) & set("\\:")
        ):
            raise InputError(f"{archive} holds a file outside the model directories: {name!r}.")
    return hashes

"""The directory of converted models, which are downloaded on first use."""

import errno
import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import BaseModel

from speechdx.errors import ModelError, OptionError, OutputError, SpeechdxError
from speechdx.files import compute_sha256, remove_stale_temp_paths, replace_atomically
from speechdx.model_store.catalog import CATALOG
from speechdx.model_store.sources import HubFiles, Source
from speechdx.model_store.transfer import RetryPolicy, TransientError
from speechdx.types.progress import Progress, ProgressCallback, ignore_progress

_INVENTORY_FILE = "inventory.json"
_CONVERSION_FILE = "conversion.json"


class Conversion(BaseModel, frozen=True):
    """The metadata in conversion.json. The defaults apply to a directory without that file."""

    version: int = 1
    own_weights: bool = False
    """The user supplied weights that differ from the pinned ones."""


def get_default_home() -> Path:
    configured_home = os.environ.get("SPEECHDX_HOME")
    return (
        Path(configured_home).expanduser()
        if configured_home
        else user_data_path("speechdx", appauthor=False)
    )


class ModelStore:
    """Each model's directory is installed by an atomic rename, so it is complete or absent."""

    def __init__(
        self,
        home: Path | None = None,
        *,
        offline: bool = False,
        progress: ProgressCallback = ignore_progress,
        retry_policy: RetryPolicy | None = None,
    ) -> None:
        self._retry_policy = retry_policy or RetryPolicy()
        self.home = home or get_default_home()
        self._models_directory = self.home / "models"
        self._offline = offline
        self.progress = progress

    def list_installed_models(self) -> list[str]:
        return [
            name for name in CATALOG if (self._models_directory / name / _INVENTORY_FILE).is_file()
        ]

    def get_directory(self, name: str) -> Path:
        """Return the model's verified directory, fetching the model if it is absent or stale."""
        if not self.is_usable(name):
            self._fetch_model(name, skip_if=self.is_usable)
        if damaged_paths := self.find_damaged_files(name):
            raise ModelError(
                f"The model {name} is damaged ({damaged_paths[0]}). "
                "Run `speechdx setup` to repair it."
            )
        return self._models_directory / name

    def find_optional_directory(self, name: str) -> Path | None:
        """Like `get_directory`, but return None if the model is absent and cannot be fetched.

        For models that screening can do without, so that an offline machine still screens.
        """
        try:
            if not self.is_usable(name):
                # An offline device tries this in every process, so it must not wait for a network.
                policy = replace(
                    self._retry_policy, unreachable_timeout=0, outage_timeout=15, max_retry_after=15
                )
                self._fetch_model(name, skip_if=self.is_usable, retry_policy=policy)
            return self.get_directory(name)
        except ModelError, OutputError:
            if self.is_usable(name):  # Installed, but damaged.
                raise
            return None

    def ensure_model(self, name: str) -> None:
        """Fetch and convert the model, unless it is up to date and every file passes its hash."""
        if not self._is_current_and_intact(name):
            self._fetch_model(name, skip_if=self._is_current_and_intact)

    def read_conversion(self, name: str) -> Conversion | None:
        """Return None if the model is not installed."""
        if name not in self.list_installed_models():
            return None
        try:
            return Conversion.model_validate_json(
                (self._models_directory / name / _CONVERSION_FILE).read_bytes()
            )
        except OSError, ValueError:
            # Directories of 0.1.0 lack this file. `find_damaged_files` reports a damaged one.
            return Conversion()

    def is_usable(self, name: str) -> bool:
        """Return whether the model is installed, in a version that this release supports."""
        conversion = self.read_conversion(name)
        if conversion is None:
            return False
        return CATALOG[name].min_usable_version <= conversion.version <= CATALOG[name].version

    def is_current(self, name: str) -> bool:
        conversion = self.read_conversion(name)
        return conversion is not None and conversion.version == CATALOG[name].version

    def has_custom_weights(self, name: str) -> bool:
        conversion = self.read_conversion(name)
        return conversion is not None and conversion.own_weights

    def read_file_hashes(self, name: str) -> dict[str, str]:
        """Return the SHA-256 of each of the model's files, as recorded at conversion."""
        return {file: entry["sha256"] for file, entry in self._read_inventory(name).items()}

    def install_from_directory(self, name: str, source: Path) -> None:
        """Convert and install the model from the user's copy of its source files."""
        _validate_model_name(name)
        pinned_source = CATALOG[name].source
        try:
            self._convert_model(
                name, source, own_weights=_has_custom_weights(source, pinned_source)
            )
        except (KeyError, ValueError, StopIteration, OSError) as error:
            raise ModelError(f"Cannot convert {name} from {source}: {error}") from error

    def find_damaged_files(self, name: str, *, thorough: bool = False) -> list[str]:
        """Return the files that are missing or do not match their recorded hash.

        Unless `thorough`, only those whose size or modification time has changed are hashed.
        """
        directory = self._models_directory / name
        if not (inventory := self._read_inventory(name)):
            return [_INVENTORY_FILE]
        files_to_hash = [
            file
            for file, entry in inventory.items()
            if thorough or _get_file_signature(directory / file) != entry["stamp"]
        ]
        damaged_paths = [
            file
            for file in files_to_hash
            if not (directory / file).is_file()
            or compute_sha256(directory / file) != inventory[file]["sha256"]
        ]
        # Only modification times changed, as after a copy. Record them to skip hashing next time.
        if files_to_hash and not damaged_paths and not thorough:
            for file in files_to_hash:
                inventory[file]["stamp"] = _get_file_signature(directory / file)
            # A read-only directory is hashed on each load.
            with (
                suppress(OutputError),
                replace_atomically(directory / _INVENTORY_FILE) as temp_path,
            ):
                temp_path.write_text(json.dumps(inventory))
        return damaged_paths

    def _read_inventory(self, name: str) -> dict[str, Any]:
        """Return each file's recorded hash and signature, or {} if the inventory is unreadable."""
        try:
            return dict(json.loads((self._models_directory / name / _INVENTORY_FILE).read_bytes()))
        except OSError, ValueError, TypeError:
            return {}

    def _is_current_and_intact(self, name: str) -> bool:
        # A download must not replace custom weights while they are usable.
        is_acceptable = (
            self.is_usable(name) if self.has_custom_weights(name) else self.is_current(name)
        )
        return is_acceptable and not self.find_damaged_files(name, thorough=True)

    def _fetch_model(
        self, name: str, *, skip_if: Callable[[str], bool], retry_policy: RetryPolicy | None = None
    ) -> None:
        """Download and convert a model, holding an inter-process lock.

        `skip_if` is checked under the lock, as another process may have installed the model.
        """
        from filelock import FileLock

        _validate_model_name(name)
        is_stale = name in self.list_installed_models() and not self.is_usable(name)
        if is_stale:
            problem = f"The model {name} in {self.home} was made for another speechdx release"
        else:
            problem = f"The model {name} is not in {self.home}"
        if self._offline:
            raise ModelError(
                f"{problem}, and downloads are off. Run `speechdx setup`.",
                "model_stale" if is_stale else "model_missing",
            )
        download_directory = self.home / "downloads" / name

        def report_progress(downloaded_bytes: float = 0, total_bytes: float | None = None) -> None:
            self.progress(Progress(f"Fetching {name}", downloaded_bytes, total_bytes or None))

        report_progress()
        try:
            download_directory.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(download_directory.with_name(f"{name}.lock")):
                if skip_if(name):
                    return
                download_directory.mkdir(exist_ok=True)
                CATALOG[name].source.download(
                    download_directory, report_progress, retry_policy or self._retry_policy
                )
                self._convert_model(name, download_directory)
                shutil.rmtree(download_directory)
        except SpeechdxError:
            raise
        except Exception as error:  # Each converter's library has its own exception types.
            cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
            advice = _get_download_advice(error)
            if is_stale:
                message = f"{problem}, and could not be fetched again ({cause}). {advice}"
                raise ModelError(message, "model_stale") from error
            message = f"Could not fetch {name} into {self.home} ({cause}). {advice}"
            raise ModelError(message, "download_failed") from error

    def _convert_model(self, name: str, source: Path, *, own_weights: bool = False) -> None:
        self.progress(Progress(f"Converting {name}"))
        remove_stale_temp_paths(self._models_directory / name)
        with replace_atomically(self._models_directory / name) as temp_path:
            if converter := CATALOG[name].converter:
                temp_path.mkdir()
                import_module(converter, "speechdx.model_store.convert").convert(source, temp_path)
            else:
                shutil.copytree(source, temp_path, ignore=shutil.ignore_patterns("*.whl"))
            conversion = Conversion(version=CATALOG[name].version, own_weights=own_weights)
            (temp_path / _CONVERSION_FILE).write_text(conversion.model_dump_json())
            inventory = {
                file.relative_to(temp_path).as_posix(): {
                    "sha256": compute_sha256(file),
                    "stamp": _get_file_signature(file),
                }
                for file in temp_path.rglob("*")
                if file.is_file()
            }
            (temp_path / _INVENTORY_FILE).write_text(json.dumps(inventory))


def _get_download_advice(error: Exception) -> str:
    if isinstance(error, TransientError):
        return "Check the connection, then run `speechdx setup` to resume."
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return "Free some disk space, then run `speechdx setup` to resume."
    if isinstance(error, OSError) and error.filename:
        return "Set SPEECHDX_HOME to a writable directory, then run `speechdx setup`."
    return "Run `speechdx setup` to try again."


def _validate_model_name(name: str) -> None:
    if name not in CATALOG:
        raise OptionError(f"There is no model named '{name}'. Choose from: {', '.join(CATALOG)}.")


def _has_custom_weights(directory: Path, pinned_source: Source) -> bool:
    if not isinstance(pinned_source, HubFiles):
        return False
    return compute_sha256(directory / pinned_source.weights) != pinned_source.weights_sha256


def _get_file_signature(file: Path) -> list[int] | None:
    """Return the file's size and modification time, or None if it is missing."""
    return [file.stat().st_size, file.stat().st_mtime_ns] if file.is_file() else None

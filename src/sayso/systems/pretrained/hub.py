"""Finding an ONNX file, on this machine or on the Hugging Face hub, and starting it."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sayso.errors import ModelError

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?")


@dataclass(frozen=True)
class Pin:
    """The one version of a file on the hub that Sayso accepts.

    revision: the repository's commit. mirror: another address of the same file, to name when the hub fails.
    """

    revision: str
    sha256: str
    mirror: str


_CAMPPLUS_FILE = "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
DEFAULT_NETWORK = f"csukuangfj/speaker-embedding-models/{_CAMPPLUS_FILE}"

# Files that Sayso itself recommends are pinned, because a publisher can replace what a branch holds.
PINS = {
    DEFAULT_NETWORK: Pin(
        revision="0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        sha256="aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
        # The release's tag really is spelt this way.
        mirror=f"https://github.com/k2-fsa/sherpa-onnx/releases/download/speaker-recongition-models/{_CAMPPLUS_FILE}",
    )
}


def locate(spec: str) -> Path:
    """Return the ONNX file that `spec` names: a file, a folder with one, or `owner/repository[/file]` on the hub."""
    path = Path(spec).expanduser()
    named = _HUB_NAME.fullmatch(spec)
    # A mistyped local path is not sent to the hub.
    if named and not named[1].endswith(".onnx") and not Path(path.parts[0]).exists():
        return download(spec)
    return on_disk(spec)


def on_disk(spec: str) -> Path:
    """Return the file at this path or, if it is a folder, the only ONNX file in it."""
    path = Path(spec).expanduser()
    if path.is_dir():
        return path / _only_network((file.name for file in path.iterdir()), spec)
    if not path.is_file():
        raise ModelError(f"{spec}: no such file")
    return path


def download(spec: str) -> Path:
    """Return the local copy of `owner/repository[/file]`. A file that was downloaded before needs no connection."""
    import huggingface_hub
    from huggingface_hub.errors import LocalEntryNotFoundError

    if not (named := _HUB_NAME.fullmatch(spec)):
        raise ModelError(f"{spec} is not a name on the Hugging Face hub, which is OWNER/REPOSITORY/FILE")
    repository, file = named.groups()
    pin = PINS.get(spec)
    otherwise = f". You can download the same file from {pin.mirror} and run `sayso pull --from FILE`" if pin else ""
    version: dict[str, Any] = {"revision": pin.revision} if pin else {}
    try:
        file = file or _only_network(_files_in(repository), spec)
        path = Path(huggingface_hub.hf_hub_download(repository, file, **version))
    except ModelError:
        raise
    except Exception as error:  # The hub's client and its HTTP library have no error class in common.
        # That one error says only "check your connection", whatever the hub answered.
        cause = error.__cause__ if isinstance(error, LocalEntryNotFoundError) and error.__cause__ else error
        words = one_line(cause).removesuffix(".")
        raise ModelError(f"cannot download {spec} from the Hugging Face hub: {words}{otherwise}") from error
    if pin and (found := sha256_of(path)) != pin.sha256:
        for cached in (path.resolve(), path):  # Or the client would answer with this copy for ever.
            cached.unlink(missing_ok=True)
        raise ModelError(f"the download of {spec} has the SHA-256 {found}, not {pin.sha256}{otherwise}")
    return path


def sha256_of(path: Path) -> str:
    """Return a file's SHA-256, without holding it all in memory."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def start_session(network: bytes | Path, name: str) -> Any:
    """Return an ONNX Runtime session that runs each call on one core. Errors call the network by its `name`."""
    # ONNX Runtime reports its use to Microsoft unless this is set before it loads.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime as runtime

    options = runtime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Failures come as exceptions.
    # An ONNX file can name other files as its weights, which the runtime would read from the working folder.
    with tempfile.TemporaryDirectory() as empty:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", empty)
        try:
            return runtime.InferenceSession(network, options, ["CPUExecutionProvider"], enable_fallback=False)
        except Exception as error:  # The runtime's errors have no narrower class in common.
            if "external data" in str(error).lower():
                raise ModelError(f"{name} keeps its weights in other files: export it as a single file") from error
            raise ModelError(f"{name} is not an ONNX network that can be run: {one_line(error)}") from error


def one_line(error: BaseException) -> str:
    """Return an error's message with its line breaks removed."""
    return " ".join(str(error).split())


def _files_in(repository: str) -> list[str]:
    """List a repository's files. If the hub does not answer, list those that were downloaded from it before."""
    import huggingface_hub

    try:
        return huggingface_hub.list_repo_files(repository)
    except Exception:
        cache = Path(huggingface_hub.constants.HF_HUB_CACHE)
        repositories = huggingface_hub.scan_cache_dir(cache).repos if cache.is_dir() else frozenset()
        latest = [each.refs["main"] for each in repositories if each.repo_id == repository and "main" in each.refs]
        if not latest:
            raise
        return [file.file_path.relative_to(latest[0].snapshot_path).as_posix() for file in latest[0].files]


def _only_network(files: Iterable[str], spec: str) -> str:
    networks = sorted(file for file in files if file.lower().endswith(".onnx"))
    if not networks:
        raise ModelError(f"{spec} holds no ONNX file")
    if len(networks) > 1:
        raise ModelError(f"{spec} holds several ONNX files: add one of them to the name ({', '.join(networks)})")
    return networks[0]

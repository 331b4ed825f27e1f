"""Finding an ONNX file: on this machine, or on the Hugging Face hub, whose client keeps what it has downloaded."""

import re
from collections.abc import Iterable
from pathlib import Path

from sayso.errors import ModelError

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?")


def locate(spec: str) -> Path:
    """A file, the only one in a folder, or `owner/repository[/file]` on the hub."""
    path = Path(spec).expanduser()
    named = _HUB_NAME.fullmatch(spec)
    # A mistyped local path is not sent to the hub.
    if named and not named[1].endswith(".onnx") and not Path(path.parts[0]).exists():
        return download(spec)
    return on_disk(spec)


def on_disk(spec: str) -> Path:
    path = Path(spec).expanduser()
    if path.is_dir():
        return path / _only_network((file.name for file in path.iterdir()), spec)
    if not path.is_file():
        raise ModelError(f"{spec}: no such file")
    return path


def download(spec: str) -> Path:
    """`owner/repository[/file]`. What has been downloaded before is found without a connection."""
    import huggingface_hub
    from huggingface_hub.errors import LocalEntryNotFoundError

    if not (named := _HUB_NAME.fullmatch(spec)):
        raise ModelError(f"{spec} is not a name on the Hugging Face hub, which is OWNER/REPOSITORY/FILE")
    repository, file = named.groups()
    try:
        file = file or _only_network(huggingface_hub.list_repo_files(repository), spec)
        return Path(huggingface_hub.hf_hub_download(repository, file))
    except ModelError:
        raise
    except Exception as error:  # The hub's client and its HTTP library have no error class in common.
        # That one error says only "check your connection", whatever the hub answered.
        cause = error.__cause__ if isinstance(error, LocalEntryNotFoundError) and error.__cause__ else error
        raise ModelError(f"cannot download {spec} from the Hugging Face hub: {one_line(cause)}") from error


def one_line(error: BaseException) -> str:
    return " ".join(str(error).split())


def _only_network(files: Iterable[str], spec: str) -> str:
    networks = sorted(file for file in files if file.lower().endswith(".onnx"))
    if not networks:
        raise ModelError(f"{spec} holds no ONNX file")
    if len(networks) > 1:
        raise ModelError(f"{spec} holds several ONNX files: add one of them to the name ({', '.join(networks)})")
    return networks[0]

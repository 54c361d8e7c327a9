"""A pretrained network's files, by Hugging Face name or in a folder. Only safetensors are read, and no code."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pipeline.errors import InputError, some

WANTED = ("*.safetensors", "*.safetensors.index.json", "config.json", "preprocessor_config.json")


def require_extra() -> None:
    """Refuse early, and without importing them, if the libraries are missing."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise InputError(
            "features=network needs torch and transformers: in bovw's folder, run pip install '.[pretrained]'"
        )


def weight_files(model: str, revision: str | None) -> list[Path]:
    """Its weights and their settings, downloaded first if there is no copy."""
    folder = Path(model) if Path(model).is_dir() else _from_hub(model, revision)
    if not _is_whole(folder):
        raise InputError(
            f"features.model={model} needs config.json and weights as safetensors; pickles are never loaded"
        )
    return sorted(path for pattern in WANTED for path in folder.glob(pattern))


def load_network(folder: Path) -> Any:
    """The network without its head, in float32, ready to run."""
    import torch
    from transformers import AutoModel

    options: Any = {
        "use_safetensors": True,
        "trust_remote_code": False,
        "local_files_only": True,
        "dtype": torch.float32,
    }
    try:
        with _quietly(), torch.random.fork_rng([]):  # a head that the file lacks is filled with random numbers
            network, found = AutoModel.from_pretrained(folder, output_loading_info=True, **options)
    except Exception as error:  # any kind, for a damaged file or an unknown architecture
        raise InputError(f"the network in {folder} cannot be loaded: {str(error).strip().splitlines()[0]}") from None
    if missing := sorted(name for name in found["missing_keys"] if "pooler" not in name and "num_batches" not in name):
        raise InputError(f"the weights in {folder} lack {some(missing, 3)}")
    network = getattr(network, "vision_model", network)
    if network.main_input_name != "pixel_values":
        raise InputError(f"the network in {folder} does not take images")
    return network.eval()


def _is_whole(folder: Path) -> bool:
    return (folder / "config.json").exists() and any(folder.glob("*.safetensors"))


@cache
def _from_hub(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        config = try_to_load_from_cache(name, "config.json", revision=revision)
        if isinstance(config, str) and _is_whole(Path(config).parent):
            return Path(config).parent
        return Path(snapshot_download(name, revision=revision, allow_patterns=list(WANTED)))
    except Exception as error:  # the client has errors of its own, and passes on those of its HTTP library
        raise InputError(
            f"features.model={name} is not a folder, has no copy on this machine, and could not be downloaded from "
            f"Hugging Face ({type(error).__name__}): check the name and the network, or give a folder"
        ) from None


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the report on the head's unused weights."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()

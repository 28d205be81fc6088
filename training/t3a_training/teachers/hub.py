"""The teachers' weights, from Hugging Face's hub, its cache or a folder."""

from pathlib import Path
from typing import Any

from t3a.base.errors import InputError

FILES = ("*.json", "*.txt", "*.model", "model*.safetensors")
OFFLINE = (
    "Check the connection to huggingface.co. To work offline, run this command once on a machine that has a "
    "connection, copy its ~/.cache/huggingface to this one, and set HF_HUB_OFFLINE=1"
)


def fetch(name: str) -> str:
    """Return the folder of a model, which is downloaded unless it is here already."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    if Path(name).is_dir():
        return name
    if isinstance(weights := try_to_load_from_cache(name, "model.safetensors"), str) and _is_whole(
        Path(weights).parent
    ):
        return str(Path(weights).parent)  # so a model is exported from the weights that taught it, and needs no network
    try:
        folder = snapshot_download(name, allow_patterns=list(FILES))
    except Exception as error:  # the hub's client raises many types
        raise InputError(f"cannot download {name}: {_first_line(error)}. {OFFLINE}") from error
    return folder


def load(name: str, kind: str) -> tuple[Any, Any]:
    """Return a frozen model, as transformers' class `kind` reads it, and its tokenizer."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folder = fetch(name)
    try:
        model = getattr(transformers, kind).from_pretrained(folder).float().eval().requires_grad_(False)
        return model, transformers.AutoTokenizer.from_pretrained(folder)
    except Exception as error:  # as does transformers
        raise InputError(f"transformers cannot load {name}: {_first_line(error)}. {OFFLINE}") from error


def _is_whole(folder: Path) -> bool:
    return all(
        any(folder.glob(names)) for names in ("config.json", "preprocessor_config.json", "tokenizer_config.json")
    )


def _first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")

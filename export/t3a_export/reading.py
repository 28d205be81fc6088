"""Tells what kind of model a SOURCE is. torch is imported only for the kinds that need it."""

from pathlib import Path

from t3a.base.errors import InputError
from t3a_export.foreign.facts import Facts
from t3a_export.network import Network

FILE_SUFFIXES = (".onnx", ".pkl", ".pt", ".pth", ".bin", ".tar", ".ckpt", ".safetensors")


def read_source(source: Path, facts: Facts) -> Network:
    if (source / "teaching.json").is_file():
        from t3a_export.taught import read_taught

        facts.only("a run folder, which describes itself")
        return read_taught(source)
    if source.is_dir() and ((source / "run.json").exists() or not (source / "config.json").exists()):
        from t3a_export import checkpoint

        facts.only("a run folder, which describes itself")
        return checkpoint.read_run(source)
    if source.is_file() and source.suffix.lower() == ".onnx":
        from t3a_export.foreign.onnx_file import read_onnx

        return read_onnx(source, facts)
    name = source.as_posix()
    if not source.exists() and (
        source.suffix.lower() in FILE_SUFFIXES or ("/" in name and not name.startswith(("timm/", "hf-hub:")))
    ):
        raise InputError(
            f"{source} does not exist; expected a run folder, a model's file, or a name such as "
            "timm/resnet50.a1_in1k or hf-hub:OWNER/NAME."
        )
    from t3a_export.foreign import domainbed, timm_model, torch_file

    if not source.is_file():
        return timm_model.read_timm(f"local-dir:{source.absolute()}" if source.is_dir() else name, facts)
    content = torch_file.load_torch_file(source)
    return (domainbed.read_domainbed if "model_dict" in content else timm_model.read_timm_weights)(
        content, source, facts
    )

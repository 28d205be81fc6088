"""The entry point: lists the commands, and turns errors into messages and exit statuses."""

import io
import logging
import os
import platform
import sys
import warnings
from importlib import import_module

import typer

from t3a.base.errors import T3AError
from t3a_cli.loading import loading

# Each has a module in `commands`, which holds a function called `command`.
COMMANDS = (
    "start", "demo", "train", "export", "eval", "run", "watch", "serve", "report", "results", "streams", "correct",
    "labels", "backup", "learn", "upgrade", "bench", "doctor", "datasets", "sweep",
)  # fmt: skip

EXTRAS = {
    **dict.fromkeys(("torch", "torchvision", "timm", "safetensors", "onnxscript", "filelock"), "train"),
    **dict.fromkeys(("transformers", "huggingface_hub"), "train"),
    **dict.fromkeys(("sklearn", "scipy", "matplotlib"), "train"),
    **dict.fromkeys(("fastapi", "starlette", "uvicorn", "prometheus_client"), "serve"),
    "paho": "live",
    **dict.fromkeys(("onnxruntime", "cv2"), "cpu"),
    "onnx": "export",
    "distributed": "dask",
}


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name in names:
        module = import_module(f"t3a_cli.commands.{name}")
        app.command(name, context_settings=getattr(module, "SETTINGS", None))(module.command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"t3a {version('t3a')}")
        raise typer.Exit


def _root(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Print the version."),
) -> None:
    """An image classifier that adapts to each camera, without labels or gradients."""


class _Stderr(logging.Handler):
    """Looks up sys.stderr for each line, because a progress display swaps it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + self.format(record), file=sys.stderr, flush=True)


def _remedy(error: ImportError) -> str | None:
    package = (error.name or "").partition(".")[0]
    if not isinstance(error, ModuleNotFoundError):
        return f"a package does not load ({error}). Run `t3a doctor`."
    if package in ("torch", "torchvision", "timm") and (sys.platform, platform.machine()) == ("darwin", "x86_64"):
        return f"this command needs {package}, and PyTorch has no wheels for Intel Macs. Run it on another machine."
    if package in EXTRAS:
        extra = "live" if EXTRAS[package] == "serve" and sys.argv[1:2] == ["watch"] else EXTRAS[package]  # it has both
        return f"this command needs {package}. Install t3a with its [{extra}] extra."
    return None


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # on Windows, a pipe's encoding lacks most letters
    for package in ("t3a", "t3a_training", "t3a_export", "t3a_experiments", "t3a_cli"):
        logger = logging.getLogger(package)
        logger.addHandler(_Stderr())
        logger.setLevel(logging.INFO)
        logger.propagate = False
    # Pillow warns of odd EXIF and of large pictures. We have our own limit, and report files that cannot be used.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    called = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    if called and called[0] not in ("start", "demo", "train", "export"):
        # An adjuster's sums are too small to share out, and idle BLAS threads would spin on the featurizer's cores.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        with loading():
            app = build(called or COMMANDS)
        app(prog_name="t3a")
    except (T3AError, OSError) as error:
        sys.exit(f"error: {error}")
    except ImportError as error:
        if (remedy := _remedy(error)) is None:
            raise
        sys.exit(f"error: {remedy}")

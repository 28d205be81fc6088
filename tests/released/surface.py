"""The public surface as a set of lines, so that what is added passes and what is removed or renamed is missed.

A line holds one fact that a program can rely on. Defaults are left out: some are meant to improve.
"""

import dataclasses
import inspect
from enum import EnumMeta
from importlib import import_module
from typing import get_args, get_type_hints

import typer
from pydantic import BaseModel

PACKAGES = ("t3a", "t3a_training.baselines")
CONFIGS = {"watch": ("t3a.sources.live.config", "Config"), "sweep": ("t3a_experiments.config", "Sweep")}
PROTOCOLS = ("__init__", "__enter__", "__exit__")


def names(package):
    module = import_module(package)
    for name in module.__all__:
        yield f"{package} {name}"
        if inspect.isclass(kind := getattr(module, name)):
            yield from (f"{package} {name}{fact}" for fact in _class(kind, module.__all__))


def _class(kind, public):
    for base in kind.__mro__[1:-1]:
        if base.__module__ == "builtins" or base.__name__ in public:
            yield f" is a {base.__name__}"
    if issubclass(kind, Exception):
        return
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for name in {*dir(kind), *fields}:
        # A Prediction or a Stream is only ever handed out, so how it is made is not public.
        if name in PROTOCOLS[kind.__name__ in ("Prediction", "Stream") :] or not name.startswith("_"):
            yield f".{name}"
            if callable(member := getattr(kind, name, None)) and name != "__exit__":
                yield from (f".{name} {fact}" for fact in _arguments(member))


def _arguments(function):
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for position, one in enumerate(parameters):
        if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD):
            yield f"takes {one.name} at {position}"
        if one.kind in (one.KEYWORD_ONLY, one.POSITIONAL_OR_KEYWORD):
            yield f"takes {one.name} by name"
        if one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield f"needs {one.name}"


def commands():
    root = typer.main.get_command(import_module("t3a_cli.main").build())
    for name, command in {"t3a": root, **root.commands}.items():
        yield f"command {name}"
        hints = get_type_hints(inspect.unwrap(command.callback))
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        for one in command.params:
            spellings = [f"argument {arguments.index(one)}"] if one in arguments else [*one.opts, *one.secondary_opts]
            for spelling in spellings:
                start = f"command {name} {spelling}"
                yield start
                if one.required:
                    yield f"command {name} needs {spelling}"
                if one.multiple or one.nargs == -1:
                    yield f"{start} repeats"
                if getattr(one, "is_flag", False):
                    yield f"{start} takes no value"
                yield from (f"{start} = {choice}" for choice in _choices(hints.get(one.name)))


def keys(config):
    module, name = CONFIGS[config]
    yield config
    yield from _table(getattr(import_module(module), name), config)
    if config == "sweep":
        yield from _table(import_module("t3a_training.config").Options, "sweep.training")


def _table(kind, table):
    for name, field in kind.model_fields.items():
        yield f"{table}.{name}"
        if field.is_required():
            yield f"{table} needs {name}"
        yield from (f"{table}.{name} = {choice}" for choice in _choices(field.annotation))
        for part in _parts(field.annotation):
            if isinstance(part, type(BaseModel)):
                yield from _table(part, f"{table}.{name}")


def _choices(annotation):
    for part in _parts(annotation):
        if isinstance(part, EnumMeta):
            yield from (member.value for member in part)
        elif isinstance(part, str):
            yield part


def _parts(annotation):
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def describe():
    return {*names(PACKAGES[0]), *names(PACKAGES[1]), *commands(), *keys("watch"), *keys("sweep")}

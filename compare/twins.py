"""The two versions of one of our own programs."""

from importlib import import_module, resources
from types import ModuleType

from .result import Source

_PACKAGES = ("legacy_graph", "eager")


def load_twins(name: str) -> list[ModuleType]:
    return [import_module(f"{package}.{name}") for package in _PACKAGES]


def twin_sources(name: str) -> tuple[Source, Source]:
    legacy, eager = (
        Source(f"{package}/{name}.py", (resources.files(package) / f"{name}.py").read_text("utf-8"))
        for package in _PACKAGES
    )
    return legacy, eager

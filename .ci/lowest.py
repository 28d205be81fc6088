"""Prints pip constraints that hold each dependency in pyproject.toml to the lowest version that it allows."""

from itertools import chain
from pathlib import Path

import tomllib
from packaging.requirements import Requirement
from packaging.version import Version

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in map(Requirement, chain(project["dependencies"], *project["optional-dependencies"].values())):
    for bound in requirement.specifier:
        if bound.operator == ">=":
            lowest = Version(bound.version)
            print(f"{requirement.name}=={lowest.major}.{lowest.minor}.{lowest.micro}.*")  # OpenCV has a fourth number

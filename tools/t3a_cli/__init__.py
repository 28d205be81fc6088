"""The `t3a` command. It has no Python API."""

__all__: list[str] = []

"""Sweeps, and the paper's tables and figures. Use it through `t3a sweep`."""

__all__: list[str] = []

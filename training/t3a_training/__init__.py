"""Training of source-domain models. Use it through `t3a train`."""

__all__: list[str] = []

"""Errors, atomic writes, threads and text: what every other part may use."""

"""Moves a results folder to another model, and gives its earlier frames that model's answers."""

"""A results folder as one HTML file that works offline, in which a reviewer can relabel frames."""

from t3a.report.page import write_report

__all__ = ["write_report"]

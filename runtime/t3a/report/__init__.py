"""A results folder as one HTML file that works offline, in which a reviewer can relabel frames."""

from t3a.report.page import chart_data, review_page, write_report

__all__ = ["chart_data", "review_page", "write_report"]

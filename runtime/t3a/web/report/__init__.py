"""The front end: a results folder as one HTML file that works offline, and the page that `t3a serve` shows."""

from t3a.web.report.document import review_page
from t3a.web.report.page import chart_data, warn_if_blind, write_report

__all__ = ["chart_data", "review_page", "warn_if_blind", "write_report"]

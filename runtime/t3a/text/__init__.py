"""Text as people write it: tables, dates, names and config files."""

"""One-file HTML reports that work offline."""

lazy from reedbed.report._write_report import write_report

__all__ = ["write_report"]

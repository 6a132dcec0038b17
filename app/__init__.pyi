from .report.session import write_report

__all__ = ["write_report"]

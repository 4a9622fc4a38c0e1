"""Reads what test runners, type checkers, linters and compilers print, as named findings and a summary line."""

from ossbridge.findings.counts import Counts, counts_of
from ossbridge.findings.formats import read, summary_of
from ossbridge.findings.report import CheckReport, Finding, listed

__all__ = ["CheckReport", "Counts", "Finding", "counts_of", "listed", "read", "summary_of"]

"""Keeps a check for each schedule at an outside monitor, which notices when all of cronium is down."""

from cronium_lint.server.check_ins.sync import CheckIns, try_services

__all__ = ["CheckIns", "try_services"]

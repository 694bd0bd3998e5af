"""A pytest plugin that writes the results as JSON. It runs in the project's Python, which may be old."""

from __future__ import annotations

import json
import os
from typing import Any


def pytest_configure(config: Any) -> None:
    # Taking the variable keeps a pytest that a test starts, or a worker, from reporting too.
    folder = os.environ.pop("GALLEY_REPORTS", "")
    if folder:
        config.pluginmanager.register(Reporter(config, os.path.join(folder, f"{os.getpid()}.pytest")))
    if os.environ.pop("GALLEY_EVERY_TEST", ""):
        config.option.maxfail, config.option.continue_on_collection_errors = 0, True


class Reporter:
    def __init__(self, config: Any, path: str) -> None:
        self._config = config
        self._path = path
        self._records: dict[str, dict[str, Any]] = {}

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._record(report, is_test=False)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed or report.skipped or (report.passed and report.when == "call"):
            self._record(report, is_test=True)

    def pytest_unconfigure(self) -> None:
        if self._records:
            with open(self._path, "w") as file:
                json.dump({"folder": os.getcwd(), "tests": list(self._records.values())}, file)

    def _record(self, report: Any, is_test: bool) -> None:
        name = self._config.cwd_relative_nodeid(report.nodeid)
        file, colons, rest = name.partition("::")
        name = file.replace(os.sep, "/") + colons + rest
        # A test is reported again for its teardown and for each subtest. Its first failure stands.
        if self._records.get(name, {}).get("status") != "failed":
            text = _last_lines(report.longreprtext, 400) if report.failed else ""
            printed = _last_lines(report.capstdout.strip(), 3) if report.failed else ""
            record = {
                "name": name,
                "status": report.outcome,
                "isTest": is_test,
                "text": text,
                "printed": printed,
            }
            self._records[name] = record


def _last_lines(text: str, count: int) -> str:
    return "\n".join(text.splitlines()[-count:])

import asyncio
import os
import re
import sys
import time

import psutil
import pytest

from galley.errors import GalleyError
from galley.intel.target import target_in
from galley.process import workers
from galley.process.workers import JobError, Pool
from tests.support.driver import until


@pytest.fixture
async def pool(monkeypatch):
    monkeypatch.setattr(workers, "LONG_JOB_SECONDS", 60)
    made = Pool()
    yield made
    await made.close()


async def ended(pid):
    await until(lambda: not psutil.pid_exists(pid))


async def test_a_process_is_kept_until_it_is_idle_or_closed(pool, monkeypatch):
    first = await pool.run(60, os.getpid)
    with pytest.raises(GalleyError, match="has no name"):
        await pool.run(60, target_in, "a.py", "a.py", "", ["name"], 0)
    monkeypatch.setattr(workers, "IDLE_SECONDS", 0)
    assert await pool.run(60, os.getpid) == first != os.getpid()
    await ended(first)
    monkeypatch.setattr(workers, "IDLE_SECONDS", 60)
    second = await pool.run(60, os.getpid)
    await pool.close()
    assert not psutil.pid_exists(second)


async def test_a_job_does_not_wait_for_another_and_ends_when_it_is_cancelled(pool):
    first = await pool.run(60, os.getpid)
    sleeping = asyncio.create_task(pool.run(600, time.sleep, 600))
    await asyncio.sleep(0)
    assert await pool.run(60, os.getpid) != first
    sleeping.cancel()
    await ended(first)


@pytest.mark.parametrize("job", [(re.match, "(a*)*b", "a" * 99), (int, "x")], ids=["endless", "crashes"])
async def test_a_job_that_fails_does_not_spoil_the_next(pool, job):
    with pytest.raises(JobError):
        await pool.run(0.2, *job)
    assert await pool.run(60, len, "x" * 1_000_000) == 1_000_000


async def test_a_process_that_died_while_idle_is_replaced(pool):
    first = await pool.run(60, os.getpid)
    psutil.Process(first).kill()
    await ended(first)
    assert await pool.run(60, os.getpid) != first


async def test_a_process_that_cannot_start_is_a_failed_job(pool, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    with pytest.raises(JobError):
        await pool.run(60, os.getpid)


async def test_nothing_is_imported_from_the_current_folder(pool, monkeypatch, tmp_path):
    (tmp_path / "pickle.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    assert await pool.run(60, len, "abc") == 3

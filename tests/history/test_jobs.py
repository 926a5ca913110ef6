"""Async jobs, lazy ingests and schedules."""

import signal
import threading
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pyarrow as pa
import pytest

from tiffin import FeatureStore, errors

A, LATER = ("NO", 1, 1.0), ("NO", 2, 3.0)

# Starts `job`, which takes a row every few milliseconds until it has `count` of them.
SLOW_JOB = """
import time, pyarrow as pa
batch = pa.RecordBatch.from_pylist([dict(country="NO", date="2024-01-02", gdp=1.0)])
batches = (time.sleep(0.005) or batch for _ in range({count}))
job = gdp.ingest_async(pa.RecordBatchReader.from_batches(batch.schema, batches))
print(job.id)
"""


@pytest.fixture
def slow_job(gdp):
    """A job that goes on reading until its event is set."""
    enough = threading.Event()

    def batches():
        yield from gdp.table(A).to_batches()
        while not enough.wait(0.005):
            yield from gdp.table(A).to_batches()

    job = gdp.view.ingest_async(pa.RecordBatchReader.from_batches(gdp.table().schema, batches()))
    yield job, enough
    enough.set()


def test_a_job_has_status_progress_and_a_result(gdp, slow_job):
    job, enough = slow_job
    with pytest.raises(TimeoutError):
        job.wait(0.05)
    assert (job.status, job.result, job.finished, gdp.rows()) == ("running", None, None, [])
    deadline = time.monotonic() + 20
    while job.progress.done == 0:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert job.progress.stage
    enough.set()
    assert job.wait() == job.result == gdp.view.log()[-1]
    assert (job.status, job.result.added, job.error) == ("succeeded", 1, None)
    job.cancel()
    [recorded] = FeatureStore().jobs()
    assert (recorded.id, recorded.view, recorded.status) == (job.id, "gdp", "succeeded")
    assert recorded.started < recorded.finished


def test_a_cancelled_job_adds_nothing(gdp, slow_job, start_python):
    job, _ = slow_job
    assert start_python(f"store.get_job({job.id}).cancel()").wait() == 0
    with pytest.raises(errors.JobCancelledError):
        job.wait(20)
    assert (job.status, gdp.view.version, gdp.rows()) == ("cancelled", "1.0", [])


def test_a_failed_job_keeps_its_error(gdp, store):
    job = gdp.view.ingest_async(gdp.file("gdp.csv", ("NO", 1, "much")))
    with pytest.raises(errors.JobError, match="much"):
        job.wait()
    assert (job.status, job.result) == ("failed", None)
    with pytest.raises(errors.NotFoundError):
        store.get_job(job.id + 1)


def test_a_job_takes_its_input_as_it_was_at_the_call(gdp, day, monkeypatch):
    frame = gdp.table(A).to_pandas()
    first = gdp.view.ingest_async(frame)
    frame.loc[0, "gdp"] = 9.0
    second = gdp.view.ingest_async(gdp.file("gdp.csv", A, LATER), start_date_time=day(2))
    monkeypatch.chdir("..")
    assert (first.wait().added, second.wait().added, sorted(gdp.rows())) == (1, 1, [A, LATER])


def test_a_job_whose_process_died_has_failed(gdp, store, start_python):
    child = start_python(SLOW_JOB.format(count=10**6))
    job = store.get_job(int(child.stdout.readline()))
    assert job.status == "running"
    child.kill()
    with pytest.raises(errors.JobError, match="process"):
        job.wait(20)
    assert [job.status for job in store.jobs()] == ["failed"]
    assert gdp.ingest(A).version == "1.1"


def test_python_waits_for_its_jobs_before_it_exits(gdp, start_python):
    gdp.file("bad.csv", ("NO", 1, "much"))
    ending = "gdp.ingest_async('bad.csv')\ndel job, gdp, store"
    child = start_python(SLOW_JOB.format(count=40) + ending)
    assert "much" in child.communicate(timeout=60)[1]
    assert (child.returncode, gdp.rows()) == (0, [A])


def test_ctrl_c_at_exit_cancels_the_jobs(gdp, store, start_python):
    child = start_python(SLOW_JOB.format(count=10**6) + "import atexit; atexit.register(print)")
    child.stdout.readline()
    child.stdout.readline()
    time.sleep(0.2)
    child.send_signal(signal.SIGINT)
    child.wait(20)
    assert [job.status for job in store.jobs()] == ["cancelled"]


def test_the_child_of_a_fork_leaves_its_parents_jobs_alone(gdp, start_python):
    ending = "if os.fork():\n    os.wait()\n    print(job.wait().added)"
    child = start_python(SLOW_JOB.format(count=60) + ending)
    assert child.communicate(timeout=60)[0].split() == ["1", "1"]


@pytest.mark.parametrize("read", ["retrieve", "train", "materialize"])
def test_a_lazy_ingest_runs_at_the_first_read(gdp, store, day, read, monkeypatch):
    task = gdp.view.ingest_lazy(gdp.file("gdp.csv", A, LATER), end_date_time=day(1))
    assert (task.name, task.end, gdp.view.version) == ("lazy:gdp", day(1), "1.0")
    monkeypatch.chdir("..")
    for _ in range(2):
        if read == "materialize":
            store.materialize_incremental()
            assert gdp.served("NO") == 1.0
        else:
            assert gdp.rows() == [A] if read == "retrieve" else gdp.trained("NO", 5) == 1.0
    assert (gdp.view.version, store.list_tasks()) == ("1.1", [])


def test_a_lazy_ingest_runs_once_for_two_readers(gdp, race):
    gdp.view.ingest_lazy(gdp.file("gdp.csv", *((f"c{n}", 1, 1.0) for n in range(5000))))
    assert race("gdp.retrieve().to_parquet(f'{os.getpid()}.parquet')") == ["5000", "5000"]
    assert gdp.view.version == "1.1"


def test_each_major_version_has_one_lazy_ingest(gdp, store):
    gdp.view.ingest_lazy(gdp.file("first.csv", LATER))
    gdp.view.ingest_lazy(gdp.file("second.csv", A))
    assert [Path(task.path).name for task in store.list_tasks()] == ["second.csv"]
    gdp.view.create_new_version(reason="new method")
    assert (store.list_tasks(), gdp.rows(as_of="1.1"), gdp.view.version) == ([], [A], "2.0")


def test_a_direct_ingest_deletes_the_lazy_one(gdp, store):
    gdp.view.ingest_lazy(gdp.file("gdp.csv", A))
    gdp.ingest(LATER)
    assert (store.list_tasks(), gdp.rows()) == ([], [LATER])


def test_a_lazy_ingest_that_fails_stays_until_it_is_mended(gdp, store):
    task = gdp.view.ingest_lazy(gdp.file("bad.csv", ("NO", 1, "much")))
    for _ in range(2):
        with pytest.raises(errors.InvalidError, match="much"):
            gdp.rows()
    store.edit_task(task.name, source=gdp.file("good.csv", A))
    assert gdp.rows() == [A]


def test_tasks_are_listed_edited_and_deleted(gdp, store):
    path = gdp.file("gdp.csv", A)
    lazy = gdp.view.ingest_lazy(path)
    nightly = gdp.view.schedule("nightly", path, "30 2 * * *", null_values=["?"])
    assert (nightly.next_run.hour, nightly.next_run.minute, nightly.allowed_failures) == (2, 30, 2)
    assert timedelta(0) < nightly.next_run - datetime.now(timezone.utc) <= timedelta(days=1)
    assert FeatureStore().list_tasks() == [lazy, nightly]

    edited = store.edit_task("nightly", cron="0 6 * * 1", date_order="day_first")
    assert (edited.next_run.weekday(), edited.next_run.hour, edited.path) == (0, 6, nightly.path)
    assert edited.options == {"null_values": ["?"], "date_order": "day_first"}
    for task in (lazy, nightly):
        store.delete_task(task.name)
    assert (store.list_tasks(), gdp.rows()) == ([], [])
    with pytest.raises(errors.NotFoundError, match="nightly"):
        store.edit_task("nightly", cron="@daily")


def test_a_task_that_cannot_run_is_refused(gdp, store):
    with pytest.raises(errors.InvalidError, match="61"):
        gdp.view.schedule("nightly", gdp.file("gdp.csv", A), "61 * * * *")
    with pytest.raises(TypeError, match="path or a FileSource"):
        gdp.view.ingest_lazy(gdp.table(A))
    with pytest.raises(errors.NotFoundError, match="gpd"):
        store.schedule_materialize("nightly", "@daily", "gpd")
    assert store.list_tasks() == []


def test_a_schedule_runs_once_each_time_it_is_due(gdp, store):
    load = gdp.view.schedule("load", gdp.file("gdp.csv", A), "@hourly")
    assert store.start_due_tasks(load.next_run - timedelta(seconds=1)) == []
    [job] = store.start_due_tasks(load.next_run)
    assert FeatureStore().start_due_tasks(load.next_run) == []
    assert (job.task, job.wait().added, gdp.served("NO")) == ("load", 1, None)
    assert store.list_tasks()[0].next_run == load.next_run + timedelta(hours=1)

    [job] = store.start_due_tasks(store.schedule_materialize("load", "@hourly").next_run)
    assert (job.kind, job.wait()[0]["written"], gdp.served("NO")) == ("materialize", 1, 1.0)


def test_a_schedule_that_keeps_failing_pauses_until_it_is_edited(gdp, store):
    path = gdp.file("gdp.csv", ("NO", 1, "much"))
    due = gdp.view.schedule("load", path, "@hourly", allowed_failures=1).next_run
    for hours in range(2):
        [job] = store.start_due_tasks(due + timedelta(hours=hours))
        with pytest.raises(errors.JobError):
            job.wait()
    [task] = store.list_tasks()
    assert (task.failures, task.paused) == (2, True)
    assert store.start_due_tasks(due + timedelta(days=1)) == []
    [job] = store.start_due_tasks(store.edit_task("load", source=gdp.file("good.csv", A)).next_run)
    assert job.wait().added == 1

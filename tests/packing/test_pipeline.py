"""Nothing vanishes, sources are only read, and the command behaves in a pipeline."""

import json
import os
import pty
import subprocess

import pytest

import datatool
from tests.support import COMMAND, contents, draw, read_csv, read_shards, run, run_json


@pytest.fixture
def damaged(photos):
    (photos / "cat/003.jpg").write_bytes((photos / "cat/003.jpg").read_bytes()[:900])
    (photos / "dog/empty.jpg").touch()
    (photos / "dog/link.jpg").symlink_to("nowhere")
    return photos


@pytest.mark.parametrize("command", ["prepare", "resize"])
def test_a_failing_run_names_every_bad_file_and_keeps_its_work(damaged, tmp_path, command):
    out, bad = tmp_path / "out", ["cat/003.jpg", "dog/empty.jpg", "dog/link.jpg"]
    message = run(command, damaged, "--size", 16, "-o", out, code=1).stderr
    assert all(name in message for name in [*bad, "--on-error skip"])
    assert contents(out) == {}
    result = run_json(command, damaged, "--size", 16, "-o", out, "--on-error", "skip")
    assert [result[key] for key in ("samples", "encoded", "reused", "rejected")] == [23, 0, 23, 3]
    assert [row["path"] for row in read_csv(out / "rejected.csv")] == bad


def test_a_file_that_went_after_indexing_is_named(photos, tmp_path):
    datatool.index(photos, tmp_path / "index")
    (photos / "dog/001.jpg").unlink()
    result = run_json("pack", tmp_path / "index", "-o", tmp_path / "out", code=1)
    assert result["problems"] == [{"path": "dog/001.jpg", "reason": "no such file"}]


@pytest.mark.parametrize("command", ["prepare", "index", "resize", "pack", "split"])
@pytest.mark.parametrize("source", ["empty", "absent", "file.txt"])
def test_an_empty_or_missing_source_is_named_and_nothing_is_written(tmp_path, command, source):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file.txt").write_text("text")
    assert source in run(command, source, "-o", "out", cwd=tmp_path, code=1).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "options",
    [
        ["--size", "0"],
        ["--folds", "1"],
        ["--folds", "3", "--val", "0.2"],
        ["--mode", "x"],
        ["-j", "0"],
        ["--sise"],
        ["-o", ""],
    ],
)
def test_wrong_usage_exits_with_2(photos, tmp_path, options):
    run("prepare", photos, "-o", "out", *options, cwd=tmp_path, code=2)
    assert os.listdir(tmp_path) == ["photos"]


def test_wrong_usage_is_one_json_object_too(photos):
    assert "--sise" in run_json("prepare", photos, "--sise", 3, code=2)["error"]


def test_a_misspelt_keyword_is_refused(photos, tmp_path):
    with pytest.raises(datatool.UsageError, match="Did you mean 'folds'"):
        datatool.prepare(photos, tmp_path / "out", fold=5)


@pytest.mark.parametrize("function", [datatool.prepare, datatool.index, datatool.resize])
def test_an_output_with_other_files_is_refused(photos, tmp_path, function):
    draw(tmp_path / "mine/holiday.jpg")
    before = contents(tmp_path)
    with pytest.raises(datatool.DataError, match="did not write"):
        function(photos, tmp_path / "mine")
    with pytest.raises(datatool.Error):
        function(photos, photos)
    assert contents(tmp_path) == before and not list(tmp_path.rglob(".datatool"))


def test_an_output_of_another_kind_is_refused(photos, tmp_path, in_process):
    datatool.index(photos, tmp_path / "out")
    with pytest.raises(datatool.DataError, match="holds a datatool index"):
        datatool.prepare(photos, tmp_path / "out")


def test_files_that_are_put_into_a_dataset_outlive_a_rebuild(photos, tmp_path, in_process):
    datatool.prepare(photos, tmp_path / "out")
    added = [tmp_path / "out" / name for name in ("notes.txt", "shards/mine.tar", "mine.wids.json")]
    for path in added:
        path.write_text("mine")
    datatool.prepare(photos, tmp_path / "out", folds=2, size=8)
    assert [path.read_text() for path in added] == ["mine"] * 3


def test_outputs_inside_the_source_are_never_scanned(photos, in_process):
    before = contents(photos)
    for _ in range(2):
        assert datatool.resize(photos, photos / "small", size=8)["samples"] == 24
        assert datatool.prepare(photos, photos / "build/out")["classes"] == ["cat", "dog"]
    assert set(read_shards(photos / "build/out")) == set(before)
    assert before.items() <= contents(photos).items()


def test_stdout_has_one_object_and_a_pipe_gets_no_bar(photos, tmp_path):
    done = run("prepare", photos, "-o", tmp_path / "out", "--json")
    assert json.loads(done.stdout)["samples"] == 24
    assert "Found" in done.stderr and "\x1b" not in done.stderr
    quiet = run("prepare", photos, "-o", tmp_path / "out", "-q")
    assert quiet.stdout == quiet.stderr == ""


def test_a_terminal_gets_a_bar_with_speed_and_time_left(photos, tmp_path):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    command = [*COMMAND, "prepare", photos, "-o", tmp_path / "out"]
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.DEVNULL, env=environment):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError):  # how a terminal tells of its end
            while True:
                shown += os.read(ours, 4096)
    assert b"images/s" in shown and b"left" in shown


def test_names_stay_text_on_the_terminal(tmp_path):
    for name in ("[red]x[/red]".replace("/", "|"), "\x1b[31mbell"):
        draw(tmp_path / "photos" / name / "a.jpg")
    done = run("prepare", tmp_path / "photos", "-o", tmp_path / "out")
    assert "[red]x[|red]" in done.stdout and "\x1b" not in done.stdout + done.stderr

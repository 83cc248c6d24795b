"""A stage's result is replaced only by a complete one, and irreplaceable files stay recoverable."""

import json
import os
from itertools import count

import pytest
from inhand.shared.errors import InputError
from inhand.shared.runtime import stage_cache
from inhand.shared.runtime.filesystem import OutputDirectory, list_visible_files
from inhand.shared.runtime.stage_cache import StageCache, run_stage
from support.outputs import Killed, kill_after, read_tree

OLD = {"weights.pt": b"old model", "images/0.jpg": b"old image", "labels/0.txt": b"old label", "only/old": b"old"}
NEW = {"weights.pt": b"new model", "images/0.jpg": b"new image", "labels/0.txt": b"new label", "only_new": b"new"}


def write_stage(directory, files, kind="train"):
    def write_files(output):
        return {"paths": [output.write_file(name, content) for name, content in files.items()]}

    return run_stage(directory, kind, {"files": sorted(files)}, write_files)


def read_outputs(directory):
    return {name: content for name, content in read_tree(directory).items() if name != "stage.json"}


def read_archive(directory, name):
    return [path.read_bytes() for path in directory.glob(f".replaced/[!.]*/{name}")]


def fail_after_writing(output):
    output.write_file("weights.pt", b"half a model")
    raise InputError("bad input")


def test_failed_replacement_leaves_old_result(tmp_path):
    write_stage(tmp_path, OLD)
    expected = read_tree(tmp_path)
    with pytest.raises(InputError):
        run_stage(tmp_path, "train", {}, fail_after_writing)
    assert read_tree(tmp_path) == expected
    assert write_stage(tmp_path, OLD).reused


def test_replacement_archives_model_and_prints_its_path(tmp_path, capsys):
    write_stage(tmp_path, OLD)
    write_stage(tmp_path, NEW)
    assert read_outputs(tmp_path) == NEW
    assert read_archive(tmp_path, "weights.pt") == [b"old model"]
    assert str(next(tmp_path.glob(".replaced/*"))) in capsys.readouterr().err


def test_replacement_result_names_final_paths(tmp_path):
    write_stage(tmp_path, OLD)
    assert write_stage(tmp_path, NEW).result == {"paths": [str(tmp_path / name) for name in NEW]}


def test_replacement_archives_edited_file_only(tmp_path):
    write_stage(tmp_path, OLD)
    (tmp_path / "labels/0.txt").write_bytes(b"corrected")
    os.utime(tmp_path / "stage.json", (0, (tmp_path / "images/0.jpg").stat().st_mtime + 1))
    os.utime(tmp_path / "labels/0.txt", (0, (tmp_path / "stage.json").stat().st_mtime + 1))
    write_stage(tmp_path, NEW)
    assert read_archive(tmp_path, "labels/0.txt") == [b"corrected"]
    assert read_archive(tmp_path, "images/0.jpg") == []


def test_replacement_refuses_to_overwrite_users_file(tmp_path):
    write_stage(tmp_path, OLD)
    (tmp_path / "only_new").write_bytes(b"mine")
    with pytest.raises(InputError, match="only_new was not made by inhand"):
        write_stage(tmp_path, NEW)
    assert read_outputs(tmp_path) == OLD | {"only_new": b"mine"}


def test_kill_at_each_step_of_replacement_loses_nothing(tmp_path):
    for operation_count in count():
        directory = tmp_path / str(operation_count)
        write_stage(directory, OLD)
        try:
            with kill_after(operation_count):
                write_stage(directory, NEW)
            break
        except Killed:
            pass
        files = read_outputs(directory)
        assert b"old model" in [files.pop("weights.pt"), *read_archive(directory, "weights.pt")]
        assert files.items() <= OLD.items() or files.items() <= NEW.items()
        expected = (OLD, NEW)[operation_count % 2]
        write_stage(directory, expected)
        assert read_outputs(directory) == expected
    assert operation_count > 15


@pytest.mark.parametrize("name", ["weights.pt", "labels/0.txt"])
def test_stage_with_missing_output_runs_again(tmp_path, name):
    write_stage(tmp_path, OLD)
    (tmp_path / name).unlink()
    assert not write_stage(tmp_path, OLD).reused
    assert read_outputs(tmp_path) == OLD


def test_stage_that_wrote_nothing_leaves_directory_free(tmp_path):
    def fail_before_writing(output):
        raise InputError("no connection")

    with pytest.raises(InputError):
        run_stage(tmp_path, "collect", {}, fail_before_writing)
    write_stage(tmp_path, OLD)
    assert read_outputs(tmp_path) == OLD


def test_stage_refuses_directory_of_a_run(tmp_path):
    OutputDirectory(tmp_path).write_file("weights.pt", b"model")
    with pytest.raises(InputError, match=r"holds weights\.pt from another command"):
        write_stage(tmp_path, {"detections.json": b"[]"}, "detect")


@pytest.mark.parametrize(("kind", "is_reused"), [("collect", True), ("train", False)])
def test_only_captures_are_reused_by_a_later_release(tmp_path, monkeypatch, kind, is_reused):
    write_stage(StageCache(tmp_path), OLD, kind)
    monkeypatch.setattr(stage_cache, "version", lambda _: "99.0")
    assert write_stage(StageCache(tmp_path), OLD, kind).reused == is_reused


def test_journal_cannot_name_files_outside_its_directory(tmp_path):
    (tmp_path / "outside").write_text("mine")
    write_stage(tmp_path / "out", OLD)
    with (tmp_path / "out/.inhand-files").open("a") as journal:
        journal.write(f"\n../outside\n{tmp_path / 'outside'}")
    write_stage(tmp_path / "out", NEW)
    assert (tmp_path / "outside").read_text() == "mine"
    assert "result" in json.loads((tmp_path / "out/stage.json").read_text())


def test_list_visible_files_follows_symlinks_without_cycles(tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/a.png").touch()
    (tmp_path / "root/images").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "root")
    assert list_visible_files(tmp_path / "root") == [tmp_path / "root/images/a.png"]

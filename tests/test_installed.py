"""The product as a user gets it: built, installed elsewhere, and run with no network and no display."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support.truth import ROOT

SUBPACKAGES = ("shared", "sim", "real", "conf", "assets")
MARKUP_NAME = "<i>weiß 5 ml"
NO_NETWORK = """
import os, sys
def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        os.write(2, f"network use: {event} {arguments}".encode())
        os._exit(9)
sys.addaudithook(refuse_network)
"""


@dataclass
class InstalledRun:
    site: Path
    working_directory: Path
    home: Path

    @property
    def output(self):
        return self.working_directory / "runs/run"

    @property
    def summary(self):
        return json.loads((self.output / "summary.json").read_text())

    def run_python(self, *arguments):
        environment = {"PATH": os.environ["PATH"], "PYTHONPATH": str(self.site), "HOME": str(self.home)}
        command = [sys.executable, *arguments]
        process = subprocess.run(command, cwd=self.working_directory, env=environment, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return process.stdout + process.stderr

    def run_command(self):
        return self.run_python(self.site / "bin/inhand", "run", "experiment=smoke", "objects=tubes.yaml", "workers=1")


def list_files(root):
    return {path.relative_to(root) for path in root.rglob("*") if path.is_file() and "__pycache__" not in path.parts}


def list_source_files():
    """By their paths in the installed package."""
    return list_files(ROOT / "inhand") | {name / path for name in SUBPACKAGES for path in list_files(ROOT / name)}


def install_package(source, target):
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--no-build-isolation",
            "--no-index",
            "--target",
            target,
            source,
        ],
        check=True,
    )
    return target


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for name in ("inhand", *SUBPACKAGES):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def site(source, tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", directory, source],
        check=True,
        capture_output=True,
    )
    return install_package(next(directory.glob("*.whl")), directory / "site")


def test_wheel_holds_every_module_and_asset_under_one_name(site):
    assert list_files(site / "inhand") == list_source_files()
    assert {path.name for path in site.iterdir() if not path.name.endswith("-info")} == {"bin", "inhand"}


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git_url_installs_the_same_files(source, tmp_path):
    shutil.copy(ROOT / ".gitignore", source)
    for arguments in (
        ["init", "-q"],
        ["add", "."],
        ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "t"],
    ):
        subprocess.run(["git", *arguments], cwd=source, check=True)
    assert list_files(install_package(f"git+{source.as_uri()}", tmp_path) / "inhand") == list_source_files()


def test_unsupported_python_is_refused_before_any_download(site, tmp_path):
    wheel = next(site.parent.glob("*.whl"))
    command = [sys.executable, "-m", "pip", "download", "--no-index", "--only-binary=:all:", "--python-version=3.15"]
    result = subprocess.run([*command, "--dest", tmp_path, wheel], capture_output=True, text=True)
    assert "requires a different Python" in result.stderr


def test_lock_file_names_only_the_public_index():
    hosts = set(re.findall(r"\w+://([^/\"]*)", (ROOT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}


@pytest.fixture(scope="module")
def installed_run(site, tmp_path_factory):
    """`inhand run experiment=smoke` from the wheel, with no network, in a directory with an awkward name."""
    root = tmp_path_factory.mktemp("installed")
    run = InstalledRun(site, root / "my lab, é", root / "home")
    run.working_directory.mkdir()
    run.home.mkdir()
    objects = yaml.safe_load((ROOT / "conf/objects/tubes.yaml").read_text())
    objects["tubes"][MARKUP_NAME] = objects["tubes"].pop("white")
    (run.working_directory / "tubes.yaml").write_text(yaml.safe_dump(objects))
    (site / "sitecustomize.py").write_text(NO_NETWORK)
    run.run_command()
    return run


def test_installed_package_comes_from_the_wheel(installed_run):
    paths = installed_run.run_python("-c", "import inhand, inhand.sim as sim; print(inhand.__file__, sim.__file__)")
    assert [path.startswith(str(installed_run.site)) for path in paths.split()] == [True, True]


def test_installed_run_learns(installed_run):
    assert installed_run.summary["map50"] > 0.5
    assert "not real images" in installed_run.summary["scored_on"]


def test_installed_run_writes_only_its_output(installed_run):
    assert sorted(path.name for path in installed_run.working_directory.iterdir()) == ["runs", "tubes.yaml"]
    assert not (installed_run.home / ".config/Ultralytics").exists()


def test_installed_run_scores_match_pycocotools(installed_run):
    truth = COCO(installed_run.output / "truth.json")
    evaluation = COCOeval(truth, truth.loadRes(str(installed_run.output / "predictions.json")), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    summary = installed_run.summary
    assert (summary["map50_95"], summary["map50"]) == pytest.approx(evaluation.stats[:2], abs=1e-3)


def test_report_escapes_class_names(installed_run):
    page = (installed_run.output / "report.html").read_text()
    assert MARKUP_NAME not in page
    assert "&lt;i&gt;weiß 5 ml" in page


def test_report_is_self_contained(installed_run):
    links = re.findall(r'(?:src|href)="([^"]*)"', (installed_run.output / "report.html").read_text())
    assert links
    assert all(link.startswith("data:image/") for link in links)


def test_repeated_run_reuses_every_stage(installed_run):
    assert installed_run.run_command().count("already done") == len(installed_run.summary["seconds"])

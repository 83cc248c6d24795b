"""No command destroys a result, whatever directory it is given and however it fails."""

import json
import random
import shutil
from contextlib import nullcontext, suppress
from pathlib import Path

import pytest
from inhand.shared.commands.launch import execute
from inhand.shared.commands.output_ownership import lock_output
from inhand.shared.cutouts.review import CutoutReview
from inhand.shared.errors import InhandError, InputError
from support.outputs import TINY_PASTING, TINY_TRAINING, Killed, add_labelled_image, kill_after, read_tree, retouch

TINY_RUN = [*TINY_TRAINING, *TINY_PASTING, "synth=random"]


def run_command(command, *overrides):
    return execute(command, [*overrides, "workers=1"])


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """One finished result of each kind."""
    root = tmp_path_factory.mktemp("results")
    for index in range(5):
        add_labelled_image(root / "source", index)
    run_command("cut", f"labelled={root / 'source'}", f"out={root / 'cut'}")
    run_command("train", f"data={root / 'source'}", *TINY_TRAINING, f"out={root / 'model'}")
    run_command("run", f"cutouts={root / 'cut'}", *TINY_RUN, f"out={root / 'run'}")
    run_command("collect", "plan.captures=1", "collect.racks=0", f"out={root / 'captures'}")
    return root


@pytest.fixture
def root(template, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "work"))
    return Path.cwd()


def read_archived_weights(directory):
    return [path.read_bytes() for path in directory.glob(".replaced/*/weights.pt")]


def test_training_from_own_weights_keeps_them(root):
    before = (root / "model/weights.pt").read_bytes()
    run_command("train", "data=source", "model=model/weights.pt", "epochs=1", "model.windows=8", "out=model")
    assert (root / "model/weights.pt").read_bytes() != before
    assert read_archived_weights(root / "model") == [before]


def test_mistyped_model_changes_nothing(root):
    before = read_tree(root)
    with pytest.raises(InputError):
        run_command("train", "data=source", "model=model/wieghts.pt", "out=model")
    assert read_tree(root) == before


def test_deleted_weights_are_trained_again(root):
    run_command("train", "data=source", *TINY_TRAINING, "out=model")
    (root / "model/weights.pt").unlink()
    assert Path(run_command("train", "data=source", *TINY_TRAINING, "out=model")["weights"]).is_file()


def test_second_run_keeps_first_model_and_report(root):
    before = read_tree(root / "run")
    run_command("run", "cutouts=cut", *TINY_RUN, "seed=1", "out=run")
    (archive,) = root.glob("run/.replaced/*")
    assert read_tree(archive) == {name: before[name] for name in ("weights.pt", "summary.json", "report.html")}


@pytest.mark.parametrize("out", ["run", "model", "captures"])
@pytest.mark.parametrize(
    "arguments",
    [
        ["detect", "weights=run/weights.pt", "source=source"],
        ["eval", "weights=run/weights.pt", "data=source"],
        ["export", "weights=run/weights.pt"],
        ["pick", "weights=run/weights.pt"],
        ["synth", "-m", "cutouts=cut", "seed=0,1"],
        ["doctor"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_other_commands_result_is_refused(template, monkeypatch, arguments, out):
    monkeypatch.chdir(template)
    before = read_tree(template)
    with pytest.raises(InputError, match="holds the result of"):
        execute(arguments[0], [*arguments[1:], f"out={out}"])
    assert read_tree(template) == before


def test_second_command_on_one_directory_is_refused(root):
    with lock_output(root / "run"), pytest.raises(InputError, match="Another inhand command is writing"):
        run_command("run", "cutouts=cut", *TINY_RUN, "out=run")


class RandomSession:
    """Runs random commands, and remembers all that must never be lost."""

    def __init__(self, root, rng):
        self.root = root
        self.rng = rng
        self.preserved = {path.read_bytes() for path in (*root.glob("*/weights.pt"), *root.glob("captures/*.png"))}
        self.deleted_cutouts = set()
        self.rejected_cutouts = set()
        self.image_count = 5

    def choose_command(self):
        weights = self.rng.choice(["model/weights.pt", "run/weights.pt", "spare/weights.pt", "missing.pt"])
        seed = f"seed={self.rng.randrange(100)}"
        return self.rng.choice(
            [
                ("model", ["train", "data=source", *TINY_TRAINING, seed]),
                ("model", ["train", "data=source", f"model={weights}", "epochs=1", "model.windows=8"]),
                ("run", ["run", "cutouts=cut", *TINY_RUN, seed]),
                ("cut", ["cut", "labelled=source"]),
                ("cut", ["cut", "labelled=source"]),
                ("captures", ["collect", "plan.captures=1", "collect.racks=0", seed]),
                ("spare", ["synth", "cutouts=cut", *TINY_PASTING, seed]),
                ("spare", ["detect", f"weights={weights}", "source=source"]),
                ("spare", ["eval", f"weights={weights}", "data=source"]),
                ("spare", ["export", f"weights={weights}"]),
            ]
        )

    def run_random_command(self):
        usual_out, arguments = self.choose_command()
        out = self.rng.choice([usual_out] * 5 + ["model", "run", "cut", "captures", "spare"])
        failure = kill_after(self.rng.randrange(40)) if self.rng.random() < 0.4 else nullcontext()
        with suppress(InhandError, Killed), failure:
            summary = run_command(*arguments, f"out={out}")
            assert json.loads((self.root / out / "summary.json").read_text()) == summary
            if arguments[0] in ("train", "run", "export"):
                self.preserved.add(Path(summary["weights"]).read_bytes())

    def edit_cutouts(self):
        if (self.root / "cut/.inhand-incoming").exists():
            run_command("cut", "labelled=source", "out=cut")
        review = CutoutReview(self.root / "cut")
        # The first stays as it is, so that the class never runs out.
        if not (cutouts := review.read_cutouts()[0][1:]):
            return
        cutout = self.rng.choice(cutouts)
        match self.rng.choice(["delete", "retouch", "reject"]):
            case "delete" if cutout.path.read_bytes() not in self.preserved:
                cutout.path.unlink()
                self.deleted_cutouts.add(cutout.path)
            case "retouch":
                self.preserved.add(retouch(cutout.path))
            case "reject":
                review.set_rejected([cutout])
                self.rejected_cutouts.add(review.get_key(cutout))
        add_labelled_image(self.root / "source", self.image_count)
        self.image_count += 1

    def check_nothing_lost(self):
        paths = (path for pattern in ("weights.*", "*.png") for path in self.root.rglob(pattern))
        assert self.preserved <= {path.read_bytes() for path in paths}
        assert not any(path.exists() for path in self.deleted_cutouts)
        assert CutoutReview(self.root / "cut").decisions.cutouts.keys() == self.rejected_cutouts
        assert (self.root / "model/weights.pt").is_file()
        assert (self.root / "run/weights.pt").is_file()


@pytest.mark.parametrize("seed", range(2))
def test_random_commands_and_failures_lose_nothing(root, seed):
    session = RandomSession(root, random.Random(seed))
    for _ in range(20):
        if session.rng.random() < 0.4:
            session.edit_cutouts()
        session.run_random_command()
        session.check_nothing_lost()

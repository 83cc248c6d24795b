"""Detects changes in the ultralytics internals that the adapter overrides, copies or depends on."""

import ast
import hashlib
import inspect
import pkgutil
import textwrap

import pytest
from inhand.shared.learning.ultralytics_backend.trainer import TRAINER_CLASSES, CropTrainerMixin

# For each module of the adapter, the upstream code that it was written against. After an upgrade of ultralytics, read
# the changes in each failing function, adapt that module, and then record the new digest.
REVIEWED_DIGESTS = {
    "trainer": {
        "engine.trainer:BaseTrainer._do_train": "b81f408d",
        "engine.trainer:BaseTrainer._setup_train": "dfe99827",
        "engine.trainer:BaseTrainer.optimizer_step": "d64a48fe",
        "engine.trainer:BaseTrainer.save_model": "36908d7e",
        "engine.trainer:BaseTrainer.validate": "025f14ec",
        "engine.trainer:BaseTrainer.get_dataset": "c80cda40",
        "engine.trainer:BaseTrainer.final_eval": "d03482c5",
    },
    "compiled_loss": {
        "utils.loss:v8DetectionLoss": "608f5c54",
        "utils.loss:BboxLoss": "bd7e1c81",
        "utils.tal:TaskAlignedAssigner": "2157065d",
    },
    "mask_loss": {"utils.loss:v8SegmentationLoss": "af223247"},
    "predictor": {
        "models.yolo.detect:DetectionPredictor.postprocess": "7cc8540c",
        "utils.nms:non_max_suppression": "9929ad4d",
    },
    "architecture": {"nn.modules.block:Residual": "fd0924ac", "nn.modules.conv:ChannelAttention": "04ad14a5"},
    "cpu_optimizations": {"nn.modules.block:TorchVision.forward": "3adf0988"},
    "loading": {"nn.tasks:torch_safe_load": "cad9b1f7", "nn.tasks:_Restore": "52b11eec"},
    "upstream": {"utils.torch_utils:select_device": "9ac9047e"},
    "process_state": {"utils.torch_utils:init_seeds": "ea1a6ef1", "utils.torch_utils:unset_deterministic": "bc0e1ce6"},
}


def compute_code_digest(name):
    """Hash the code of an ultralytics function or class, without its docstrings, comments and layout."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(pkgutil.resolve_name(f"ultralytics.{name}"))))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
            node.body[0] = ast.Pass()
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:8]


@pytest.mark.parametrize("adapter_module", REVIEWED_DIGESTS)
def test_upstream_code_is_as_reviewed(adapter_module):
    expected = REVIEWED_DIGESTS[adapter_module]
    assert {name: compute_code_digest(name) for name in expected} == expected


@pytest.mark.parametrize("upstream_class", TRAINER_CLASSES)
def test_trainer_overrides_only_methods_that_upstream_has(upstream_class):
    assert [name for name in vars(CropTrainerMixin) if name[0] != "_" and not hasattr(upstream_class, name)] == []

"""The optimized losses, forward pass and optimizer, compared with ultralytics' own."""

import copy
import pickle
from functools import partial

import pytest
import torch
from inhand.shared.learning import devices
from inhand.shared.learning.ultralytics_backend.compiled_loss import CompiledLoss
from inhand.shared.learning.ultralytics_backend.cpu_optimizations import (
    build_loss,
    fuse_optimizer,
    optimized_for_inference,
)
from inhand.shared.learning.ultralytics_backend.loading import load_model
from inhand.shared.learning.ultralytics_backend.mask_loss import MaskLoss

CPU = torch.device("cpu")


def load_network(source, seed=0):
    """Return a network in training mode, with ultralytics' default hyperparameters and overlapping masks allowed."""
    from ultralytics.cfg import get_cfg  # after inhand's import of ultralytics, which undoes its side effects

    torch.manual_seed(seed)
    network = load_model(source).model.train()
    network.args = get_cfg(overrides={"overlap_mask": False})
    return network


def make_crowded_batch(object_count, seed):
    generator = torch.Generator().manual_seed(seed)

    def sample_uniform(low, high, *shape):
        return low + (high - low) * torch.rand(*shape, generator=generator)

    return {
        "img": sample_uniform(0, 1, 4, 3, 96, 96),
        "cls": torch.zeros(object_count, 1),
        "bboxes": torch.hstack([sample_uniform(0.2, 0.8, object_count, 2), sample_uniform(0.02, 0.4, object_count, 2)]),
        "batch_idx": sample_uniform(0, 3, object_count).floor().sort().values,  # the last image is empty
    }


def randomize_output(output, keys, std):
    """Replace tensors with noise, as in mid-training, so that no two anchors tie."""
    return output | {key: (std * torch.randn_like(output[key])).requires_grad_() for key in keys}


def compute_losses_and_gradients(loss, output, batch, keys):
    losses = loss(output, batch)[0]
    return losses, *torch.autograd.grad(losses.sum(), [output[key] for key in keys], materialize_grads=True)


@pytest.mark.parametrize("source", [None, "yolov8n.yaml"])
@pytest.mark.parametrize("object_count", [0, 1, 60])
def test_compiled_loss_matches_upstream_values_and_gradients(source, object_count):
    network = load_network(source, seed=object_count)
    batch = make_crowded_batch(object_count, seed=object_count)
    batch["cls"] = torch.randint(network.model[-1].nc, (object_count, 1)).float()
    keys = ("boxes", "scores")
    output = randomize_output(network(batch["img"]), keys, std=2)
    compiled_loss = build_loss(network, CPU)
    assert isinstance(compiled_loss, CompiledLoss)
    expected = compute_losses_and_gradients(network.init_criterion(), output, batch, keys)
    actual = compute_losses_and_gradients(compiled_loss, output, batch, keys)
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)


def test_compiled_loss_assigns_long_thin_boxes_as_upstream_does():
    network = load_network("pretrained")
    batch = make_crowded_batch(6, seed=0) | {"img": torch.rand(4, 3, 192, 192)}
    batch["bboxes"][:, 2:] = torch.tensor([0.9, 0.05])
    output = randomize_output(network(batch["img"]), ("boxes", "scores"), std=2)
    expected = network.init_criterion()(output, batch)[0]
    torch.testing.assert_close(build_loss(network, CPU)(output, batch)[0], expected, rtol=1e-3, atol=0)


def test_build_loss_keeps_the_schedule_of_a_resumed_loss():
    network = load_network("yolo26n.yaml")
    network.criterion = network.init_criterion()
    network.criterion.update()
    assert build_loss(network, CPU).updates == 1


def compute_reference_mask_loss(
    is_foreground, masks, object_indices, target_boxes, batch_indices, prototypes, coefficients, size
):
    """Draw every mask over the whole crop. It has the signature of ultralytics' `calculate_segmentation_loss`."""
    from ultralytics.utils.ops import crop_mask

    total = 0
    for image_index, anchors in enumerate(is_foreground):
        targets = masks[batch_indices[:, 0] == image_index][object_indices[image_index, anchors]]
        boxes = target_boxes[image_index, anchors] / size[0]
        logits = torch.einsum("in,nhw->ihw", coefficients[image_index, anchors], prototypes[image_index])
        box_masks = crop_mask(torch.ones_like(targets), 48 * boxes + 0.499)
        entropy = torch.nn.functional.binary_cross_entropy_with_logits(logits, targets, box_masks, reduction="none")
        probabilities = logits.sigmoid() * box_masks
        intersections = (probabilities * targets).sum((1, 2))
        dice = 1 - (2 * intersections + 1) / (probabilities.sum((1, 2)) + targets.sum((1, 2)) + 1)
        total += (entropy.mean((1, 2)) / (boxes[:, 2:] - boxes[:, :2]).prod(1) + dice).sum() / 2
    return total / is_foreground.sum()


@pytest.mark.parametrize("object_count", [0, 1, 30])
def test_mask_loss_within_boxes_matches_the_loss_over_whole_crops(object_count):
    network = load_network("yolov8n-seg.yaml", seed=object_count)
    batch = make_crowded_batch(object_count, seed=object_count)
    spans = torch.stack([torch.randperm(97)[:2].sort().values for _ in range(2 * object_count + 2)]).view(-1, 2, 2)[1:]
    spans[:1] = torch.tensor([0, 96])  # the first box fills the crop
    batch["bboxes"] = torch.hstack([spans.float().mean(2), spans.diff()[..., 0]]) / 96
    batch["masks"] = torch.rand(object_count, 48, 48).round()
    keys = ("proto", "mask_coefficient")
    output = randomize_output(network(batch["img"]), keys, std=1)
    loss = MaskLoss(network)
    reference = network.init_criterion()
    reference.assigner = partial(loss.assigner, first_indices=torch.searchsorted(batch["batch_idx"], torch.arange(4.0)))
    reference.calculate_segmentation_loss = compute_reference_mask_loss
    actual = compute_losses_and_gradients(loss, output, batch, keys)
    assert (actual[0][1] > 0) == (object_count > 0)
    expected = compute_losses_and_gradients(reference, output, batch, keys)
    torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4)


def test_mask_loss_is_unchanged_when_the_assigner_splits_the_batch(monkeypatch):
    network = load_network("yolov8n-seg.yaml")
    batch = make_crowded_batch(12, seed=0) | {"masks": (torch.rand(12, 48, 48) > 0.97).float()}
    output = randomize_output(network(batch["img"]), ("boxes", "scores"), std=1)
    loss = MaskLoss(network)
    expected = loss(output, batch)[0]
    assign_batch = loss.assigner._forward

    def assign_single_image(scores, *args, **kwargs):
        if len(scores) > 1:
            raise RuntimeError("out of memory")
        return assign_batch(scores, *args, **kwargs)

    monkeypatch.setattr(loss.assigner, "_forward", assign_single_image)
    torch.testing.assert_close(loss(output, batch)[0], expected)


@pytest.mark.parametrize("source", [None, "pretrained"])
def test_optimized_inference_matches_the_restored_network(source, monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda _: True)
    network = load_model(source).model.eval()
    images = torch.rand(3, 3, 320, 320)
    with torch.no_grad():
        with optimized_for_inference(network, CPU):
            actual = network(images)[0]
        expected = pickle.loads(pickle.dumps(network))(images)[0]  # pickling fails if an override is left
    assert (actual - expected).abs().max() < 0.1  # bfloat16 would round a corner by up to a pixel


def test_fused_optimizer_takes_the_same_steps():
    def train_copy(layer, wrap_optimizer):
        layer = copy.deepcopy(layer)
        groups = [{"params": [layer.weight], "weight_decay": 0.5}, {"params": [layer.bias], "weight_decay": 0}]
        optimizer = wrap_optimizer(torch.optim.AdamW(groups, lr=0.05))
        for step in range(5):
            layer(torch.linspace(0, step + 1, 75).view(1, 3, 5, 5)).square().sum().backward()
            optimizer.step()
            optimizer.zero_grad()
        return list(layer.parameters())

    torch.manual_seed(0)
    layer = torch.nn.Conv2d(3, 8, 3).to(memory_format=torch.channels_last)
    torch.testing.assert_close(train_copy(layer, fuse_optimizer), train_copy(layer, lambda optimizer: optimizer))

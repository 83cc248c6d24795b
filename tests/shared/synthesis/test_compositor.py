import numpy as np
import pytest
from inhand.shared.synthesis.compositor import Canvas, Sprite


def make_ellipse(rng, object_id):
    """Return an RGBA ellipse whose red level is its ID, so that the image itself shows what is visible."""
    height, width = rng.integers(8, 70, 2)
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    rgba = (x * x + y * y <= 1)[..., None] * np.uint8([object_id, 0, 0, 255])
    return np.pad(rgba, ((1, 1), (1, 1), (0, 0)))


def paste_random_ellipses(seed):
    """Return a canvas, and the full area and occlusion limit of each pasted object, by ID."""
    rng = np.random.default_rng(seed)
    canvas = Canvas(np.zeros((130, 170, 3), np.uint8))
    pasted = {}
    for object_id in range(1, 60):
        rgba = make_ellipse(rng, object_id)
        max_occlusion = rng.choice([0, 0.15, 0.4, 1, 1, 1])
        x, y = rng.integers(-5, (150, 110)).tolist()
        if canvas.try_paste(Sprite.from_rgba(rgba), x, y, str(object_id), max_occlusion):
            pasted[object_id] = np.count_nonzero(rgba[..., 0]), max_occlusion
    assert len(pasted) > 5
    return canvas, pasted


@pytest.fixture(scope="module")
def scenes():
    return [paste_random_ellipses(seed) for seed in range(25)]


def test_canvas_labels_match_visible_pixels(scenes):
    for canvas, pasted in scenes:
        expected_labels = []
        for object_id, (full_area, _) in pasted.items():
            rows, columns = np.nonzero(canvas.image[..., 0] == object_id)
            visible_fraction = len(rows) / full_area
            if visible_fraction >= 0.15:
                box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
                expected_labels.append((str(object_id), box, visible_fraction))
        assert [label[:3] for label in canvas.compute_labels()] == expected_labels


def test_canvas_respects_occlusion_limits(scenes):
    for canvas, pasted in scenes:
        for object_id, (full_area, max_occlusion) in pasted.items():
            assert 1 - np.count_nonzero(canvas.image[..., 0] == object_id) / full_area <= max_occlusion + 1e-9


def test_canvas_restores_image_on_exit():
    for seed in range(25):
        canvas, _ = paste_random_ellipses(seed)
        with canvas:
            assert canvas.image.any()
        assert not canvas.image.any()


def test_canvas_distractor_occludes_without_label():
    canvas = Canvas(np.zeros((20, 20, 3), np.uint8))
    square = Sprite.from_rgba(np.full((10, 10, 4), 255, np.uint8))
    canvas.try_paste(square, 0, 0, "a")
    canvas.try_paste(square, 6, 0)
    assert canvas.compute_labels() == [("a", (0, 0, 6, 10), 0.6, None)]

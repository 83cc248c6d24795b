"""The Box tab: edits a class's annotation box over the merged point clouds of its views."""

from functools import partial
from itertools import product

import numpy as np

from ...cutouts.annotation_box import BOX_EDGES, AnnotationBox
from ...cutouts.record import RejectedError
from ...errors import InputError
from ...geometry.shapes import make_box_corners
from ...html.images import embed_image
from ...runtime.settings import MM
from ...tubes.cutouts.cap_mask import crop_cap_image
from ...tubes.cutouts.stored_views import list_classes_with_views, read_views
from ..context import StudioContext
from ..run_directory import RunDirectory
from ..tabs.base import Tab
from ..viser_adapter import ArrowHandle, render_component

SCENE_SCALE = 40  # viser's camera suits objects of about a metre
CAMERA_OFFSET = np.array([1.7, -2.3, 1.1])  # from the box's centre, in box sizes
SLIDER_MARGIN_MM = 15
SLIDER_STEP_MM = 0.1
MIN_BOX_SIDE_MM = 1.0
MAX_POINT_COUNT = 60_000
POINT_SIZE = 0.25 * MM
MIN_POINT_BRIGHTNESS = 0.55
INSIDE_COLOUR = (20, 185, 100)
OUTSIDE_COLOUR = (150, 155, 165)
EDGE_COLOUR = (245, 150, 20)

# A face's side (0 for the minimum, 1 for the maximum) and axis: an index into bounds of shape (2, 3).
_Face = tuple[int, int]


class AnnotationBoxTab(Tab):
    """Previews the cut-outs that a box gives, and saves the box in the review."""

    TITLE = "Box"

    @staticmethod
    def is_available(run: RunDirectory) -> bool:
        return bool(run.cutout_directory and list_classes_with_views(run.cutout_directory))

    def __init__(self, context: StudioContext) -> None:
        super().__init__(context)
        scene = self.viewer.scene
        self._root_frame = scene.add_frame("/box", show_axes=False)
        self.add_help_text("The green points are cut out. Drag an arrow or a slider to move a face of the box.")
        self._class_dropdown = self.gui.add_dropdown("Class", list_classes_with_views(context.review.root))
        self.viewer.bind_control(self._class_dropdown, self._load_class)
        self._sliders = [
            self.gui.add_multi_slider(f"{axis} (mm)", -1.0, 1.0, SLIDER_STEP_MM, (-1.0, 1.0)) for axis in "xyz"
        ]
        for slider in self._sliders:
            self.viewer.bind_control(slider, self._apply_sliders)
        self._save_button = self.add_button("Save this box", self._save_box)
        self.add_button("Reset to the fitted box", self._reset_box, color="gray")
        self._preview = self.gui.add_html("")
        self._arrows = {face: self._add_arrow(face) for face in product(range(2), range(3))}
        self._edges = scene.add_line_segments(
            "/box/edges", np.zeros((len(BOX_EDGES), 2, 3)), EDGE_COLOUR, thickness=2, thickness_units="screen"
        )
        self._draft_bounds_mm: dict[str, np.ndarray] = {}
        self._rejection_reasons: list[str] = []
        self._load_class()

    def show(self) -> None:
        self._root_frame.visible = True
        self.viewer.hide_sheet()
        box_min, box_max = self._stored.fitted_box.bounds * SCENE_SCALE
        centre = (box_min + box_max) / 2
        self.viewer.set_camera(centre + np.max(box_max - box_min) * CAMERA_OFFSET, centre)

    def hide(self) -> None:
        self._root_frame.visible = False

    def _add_arrow(self, face: _Face) -> ArrowHandle:
        side, axis = face
        sign = 2 * side - 1
        rotation = np.roll(np.eye(3), axis, axis=0) @ np.diag([sign, sign, 1])  # x is the face's outward normal
        return self.viewer.add_drag_arrow(f"/box/face {side} {axis}", rotation, partial(self._drag_face, face))

    def _load_class(self) -> None:
        class_name = self._class_dropdown.value
        self._stored = read_views(self.context.review.root, class_name)
        fitted_mm = self._stored.fitted_box.bounds / MM
        bounds_mm = self._draft_bounds_mm.get(class_name, self._get_saved_box().bounds / MM)
        lower_limits = np.floor(np.minimum(fitted_mm[0] - SLIDER_MARGIN_MM, bounds_mm[0]))
        upper_limits = np.ceil(np.maximum(fitted_mm[1] + SLIDER_MARGIN_MM, bounds_mm[1]))
        self._limits_mm = np.array([lower_limits, upper_limits])
        for slider, lower, upper in zip(self._sliders, lower_limits.tolist(), upper_limits.tolist(), strict=True):
            slider.min = lower
            slider.max = upper
        self._add_point_cloud()
        self._set_bounds(bounds_mm)
        self.show()

    def _add_point_cloud(self) -> None:
        views = self._stored.views
        points = np.vstack([view.compute_points().reshape(-1, 3) for view in views])
        levels = np.hstack([np.atleast_3d(view.window.to_image()).mean(axis=2).ravel() for view in views])
        lower, upper = self._limits_mm * MM
        indices = np.flatnonzero(np.all((points > lower) & (points < upper), axis=1))
        indices = indices[:: len(indices) // MAX_POINT_COUNT + 1]
        relative_levels = levels[indices, None] / max(levels[indices].max(initial=0), 1)
        self._points = points[indices]
        self._point_brightness = MIN_POINT_BRIGHTNESS + (1 - MIN_POINT_BRIGHTNESS) * relative_levels
        self._point_cloud = self.viewer.scene.add_point_cloud(
            "/box/points",
            self._points * SCENE_SCALE,
            OUTSIDE_COLOUR,
            point_size=POINT_SIZE * SCENE_SCALE,
            precision="float32",
        )

    def _get_saved_box(self) -> AnnotationBox:
        return self.context.review.decisions.boxes.get(self._class_dropdown.value, self._stored.used_box)

    def _reset_box(self) -> None:
        self._set_bounds(self._stored.fitted_box.bounds / MM)

    def _apply_sliders(self) -> None:
        self._set_bounds(np.transpose([slider.value for slider in self._sliders]), update_sliders=False)

    def _drag_face(self, face: _Face, arrow_position: np.ndarray, is_dragging: bool) -> None:
        side, axis = face
        bounds_mm = self._box.bounds / MM
        if side == 0:
            allowed_mm = self._limits_mm[0, axis], bounds_mm[1, axis] - MIN_BOX_SIDE_MM
        else:
            allowed_mm = bounds_mm[0, axis] + MIN_BOX_SIDE_MM, self._limits_mm[1, axis]
        bounds_mm[face] = np.clip(arrow_position[axis] / SCENE_SCALE / MM, *allowed_mm)
        self._set_bounds(bounds_mm, dragged_face=face if is_dragging else None)

    def _set_bounds(
        self, bounds_mm: np.ndarray, *, dragged_face: _Face | None = None, update_sliders: bool = True
    ) -> None:
        """Apply `bounds_mm` (2, 3) to the draft and to all controls, except the one that the user is dragging."""
        bounds_mm = np.sort(bounds_mm, axis=0).round(1)
        self._draft_bounds_mm[self._class_dropdown.value] = bounds_mm
        x_mm, y_mm, z_mm = map(tuple, bounds_mm.T.tolist())
        self._box = AnnotationBox(x_mm=x_mm, y_mm=y_mm, z_mm=z_mm)
        if update_sliders:
            for slider, interval in zip(self._sliders, (x_mm, y_mm, z_mm), strict=True):
                slider.value = interval
        for face, arrow in self._arrows.items():
            if face != dragged_face:
                face_centre_mm = bounds_mm.mean(axis=0)
                face_centre_mm[face[1]] = bounds_mm[face]
                arrow.position = face_centre_mm * MM * SCENE_SCALE
        self._edges.points = (make_box_corners(*self._box.bounds)[BOX_EDGES] * SCENE_SCALE).astype(np.float32)
        colours = np.where(self._box.contains(self._points)[:, None], INSIDE_COLOUR, OUTSIDE_COLOUR)
        self._point_cloud.colors = (colours * self._point_brightness).astype(np.uint8)
        self._update_preview()

    def _update_preview(self) -> None:
        images = []
        self._rejection_reasons = []
        for view in self._stored.views:
            try:
                rgba, _ = crop_cap_image(view, self._box, self._stored.settings)
            except RejectedError as error:
                self._rejection_reasons.append(str(error))
            else:
                images.append(embed_image(rgba))
        is_saved = self._box == self._get_saved_box()
        self._save_button.disabled = is_saved
        self._preview.content = render_component(
            "box_preview", images=images, rejection_reasons=self._rejection_reasons, box=self._box, is_saved=is_saved
        )

    def _save_box(self) -> None:
        if len(self._rejection_reasons) == len(self._stored.views):
            raise InputError(f"This box is not saved, since it gives no cut-out: {self._rejection_reasons[0]}")
        is_default = self._box == self._stored.fitted_box == self._stored.used_box
        self.context.review.set_box(self._class_dropdown.value, None if is_default else self._box)
        self._update_preview()

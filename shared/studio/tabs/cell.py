"""The Cell tab: the planner's collision model, its candidate poses, the visibility constraints and the route."""

import threading
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.spatial import ConvexHull

from ...geometry.transforms import transform_points
from ...planning.collision import PoseStatus
from ...planning.model import FIXED
from ...planning.plan import ViewPlan
from ...planning.survey import SURVEY_FILE_NAME, PlanSurvey
from ..context import StudioContext
from ..run_directory import RunDirectory
from ..viser_adapter import FrameHandle, convert_to_line_colours, render_component, set_frame_pose
from .base import Tab

STATUS_COLOURS = {
    PoseStatus.KEPT: (25, 170, 90),
    PoseStatus.OUT_OF_REACH: (165, 170, 178),
    PoseStatus.HITS_ITSELF: (230, 50, 40),
    PoseStatus.HITS_OTHER_ARM: (140, 85, 45),
    PoseStatus.HITS_SURROUNDINGS: (245, 150, 20),
    PoseStatus.HIDDEN_FROM_CAMERA: (30, 130, 255),
    PoseStatus.SHADED_FROM_PROJECTOR: (170, 70, 230),
}
ROBOT_COLOUR = (135, 142, 155)
FIXTURE_COLOUR = (120, 125, 132)
HELD_OBJECT_COLOUR = (255, 205, 60)
ROUTE_COLOUR = (20, 25, 35)
FIXTURE_OPACITY = 0.3  # a wall may stand in front of the robot
POLYHEDRON_OPACITY = 0.2
CANDIDATE_SEGMENT = (0.02, 0.06)  # the part of a candidate's axis that is drawn, in metres
STEPS_PER_LEG = 10
PLAYBACK_INTERVAL_S = 0.08
_PLAY_LABEL = "Play the route"


class CellTab(Tab):
    """Shows a stored plan in 3D, and animates its route."""

    TITLE = "Cell"

    @staticmethod
    def is_available(run: RunDirectory) -> bool:
        return "plan" in run.stages and (run.stages["plan"] / SURVEY_FILE_NAME).is_file()

    def __init__(self, context: StudioContext) -> None:
        super().__init__(context)
        self._plan = ViewPlan.load(context.run.stages["plan"])
        self._survey = PlanSurvey.load(context.run.stages["plan"])
        self._chains = self._survey.scene.chains
        self._is_playing = False
        self._hidden_statuses: set[PoseStatus] = set()
        self._root_frame = self.viewer.scene.add_frame("/cell", show_axes=False)
        self._link_frames: dict[tuple[int, int], FrameHandle] = {}
        self._add_solids()
        self._add_routes()

        self.add_help_text("Each short line is a candidate pose of the held object. Click a status to show or hide it.")
        self._arm_dropdown = self.gui.add_dropdown("Arm", [chain.name for chain in self._chains])
        self._legend = self.gui.add_html("")
        self.add_help_text("The cones are the visual polyhedra, from each object to the camera (blue) and projector.")
        self._polyhedra_checkbox = self.gui.add_checkbox("Polyhedra", True)
        self._capture_slider = self.gui.add_slider("Capture", 1, len(self._plan.legs) + 1, 1 / STEPS_PER_LEG, 1.0)
        self._play_button = self.add_button(_PLAY_LABEL, self._toggle_playback)
        self.viewer.bind_control(self._arm_dropdown, self._draw_candidates)
        self.viewer.bind_control(self._polyhedra_checkbox, self._update_robot_pose)
        self.viewer.bind_control(self._capture_slider, self._update_robot_pose)
        self._draw_candidates()
        self._update_robot_pose()

    def show(self) -> None:
        self._root_frame.visible = True
        self.viewer.hide_sheet()
        x, y, _ = self._survey.object_poses[:, 0].mean(axis=0)
        self.viewer.set_camera(position=(x + 0.75, y + 0.2, 0.7), target=(x - 0.1, y, 0.3))

    def hide(self) -> None:
        self._root_frame.visible = False
        if self._is_playing:
            self._toggle_playback()

    def handle_toggle_status(self, value: str, **_: Any) -> None:
        """Show or hide the candidates whose `PoseStatus` has the name `value`."""
        self._hidden_statuses ^= {PoseStatus[value]}
        self._draw_candidates()

    def _add_hull(self, name: str, points: np.ndarray, colour: tuple[int, int, int], **viser_options: Any) -> None:
        faces = ConvexHull(points, qhull_options="QJ").simplices
        self.viewer.scene.add_mesh_simple(
            name, points, faces, color=colour, cast_shadow=False, flat_shading=True, side="double", **viser_options
        )

    def _add_segments(self, name: str, endpoints: np.ndarray, colours: Any, width_px: float) -> None:
        self.viewer.scene.add_line_segments(
            name, endpoints.reshape(-1, 2, 3), colours, thickness=width_px, thickness_units="screen"
        )

    def _add_solids(self) -> None:
        scene = self._survey.scene
        coloured_solids = [(solid, ROBOT_COLOUR) for solid in scene.solids]
        coloured_solids += [(solid, HELD_OBJECT_COLOUR) for solid in scene.held]
        for index, (solid, colour) in enumerate(coloured_solids):
            link_name = f"/cell/link {solid.arm} {solid.joint}"
            if solid.arm != FIXED and (solid.arm, solid.joint) not in self._link_frames:
                self._link_frames[solid.arm, solid.joint] = self.viewer.scene.add_frame(link_name, show_axes=False)
            if solid.arm == FIXED and not solid.mount:
                self._add_hull(f"{link_name}/{index}", solid.points, FIXTURE_COLOUR, opacity=FIXTURE_OPACITY)
            else:
                self._add_hull(f"{link_name}/{index}", solid.points, colour)

    def _add_routes(self) -> None:
        for arm_index, chain in enumerate(self._chains):
            moves = [move for leg in self._plan.legs for move in pairwise(leg[:, arm_index])]
            joints = np.array([np.linspace(start, end, STEPS_PER_LEG) for start, end in moves])
            positions = chain.compute_hand_pose(joints)[..., :3, 3]
            endpoints = np.stack([positions[:, :-1], positions[:, 1:]], axis=2)
            self._add_segments(f"/cell/route {arm_index}", endpoints, ROUTE_COLOUR, width_px=1)
            capture_positions = chain.compute_hand_pose(self._plan.frames[:, arm_index])[:, :3, 3]
            self.viewer.scene.add_point_cloud(
                f"/cell/captures {arm_index}", capture_positions, ROUTE_COLOUR, point_size=0.01, point_shape="circle"
            )

    def _draw_candidates(self) -> None:
        statuses = self._survey.statuses[self._arm_dropdown.options.index(self._arm_dropdown.value)]
        is_visible = ~np.isin(statuses, list(self._hidden_statuses))
        positions, axes = self._survey.object_poses[is_visible].transpose(1, 0, 2)
        endpoints = np.stack([positions + distance * axes for distance in CANDIDATE_SEGMENT], axis=1)
        palette = convert_to_line_colours(np.array([STATUS_COLOURS[status] for status in PoseStatus]))
        colours = palette[statuses[is_visible]]
        self._add_segments("/cell/candidates", endpoints, np.stack([colours, colours], axis=1), width_px=1.5)
        legend_rows = [
            (status, STATUS_COLOURS[status], count, status not in self._hidden_statuses)
            for status in PoseStatus
            if (count := int((statuses == status).sum()))
        ]
        self._legend.content = render_component("status_legend", rows=legend_rows)

    def _interpolate_joints(self, route_position: float) -> np.ndarray:
        """Return all arms' joint angles at `route_position`, which counts legs from 0."""
        leg = self._plan.legs[int(route_position) % len(self._plan.legs)]
        waypoint_index, fraction = divmod(route_position % 1 * (len(leg) - 1), 1)
        return leg[int(waypoint_index)] * (1 - fraction) + leg[int(waypoint_index) + 1] * fraction

    def _update_robot_pose(self) -> None:
        joints = self._interpolate_joints(round(self._capture_slider.value - 1, 6))
        T_base_joints = [
            chain.compute_joint_poses(angles[None])[0] for chain, angles in zip(self._chains, joints, strict=True)
        ]
        with self.viewer.batch_updates():
            for (arm_index, joint_index), frame in self._link_frames.items():
                set_frame_pose(frame, T_base_joints[arm_index][joint_index])
            for index, constraint in enumerate(self._survey.scene.sights):
                target = constraint.target
                target_points = transform_points(T_base_joints[target.arm][target.joint], target.points)
                self._add_hull(
                    f"/cell/polyhedron {index}",
                    np.vstack([target_points, constraint.viewpoint]),
                    STATUS_COLOURS[constraint.verdict],
                    opacity=POLYHEDRON_OPACITY,
                    visible=self._polyhedra_checkbox.value,
                )

    def _toggle_playback(self) -> None:
        self._is_playing = not self._is_playing
        self._play_button.label = "Pause" if self._is_playing else _PLAY_LABEL
        self._advance_playback()

    def _advance_playback(self) -> None:
        if not self._is_playing:
            return
        route_position = (self._capture_slider.value - 1 + 1 / STEPS_PER_LEG) % len(self._plan.legs)
        self._capture_slider.value = round(route_position + 1, 6)
        self._update_robot_pose()
        threading.Timer(PLAYBACK_INTERVAL_S, self.viewer.tasks.put, [self._advance_playback], {"key": self}).start()

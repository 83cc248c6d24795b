"""The only module that imports viser, and the only one that depends on its internals.

viser's server checks no request's origin and has no hook for doing so. Three internals are therefore used, and
`tests/shared/studio/test_viser_adapter.py` fails if one changes:

- it calls `websockets.asyncio.server.serve` before its constructor returns, which is intercepted;
- its client is one HTML file, which the studio serves with additions;
- only `request_share_url` opens a tunnel to the internet, and it is disabled.
"""

import io
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import viser
from viser.transforms import SO3
from websockets.asyncio import server as websocket_server

from ..errors import InhandError
from ..html.templates import render_macro
from .server import HOST, MAX_UPLOAD_BYTES, ActionHandler, ConnectionHandler, RequestRouter
from .task_queue import StudioTask, TaskQueue

CLIENT_HTML_PATH = Path(viser.__file__).parent / "client/build/index.html"
PANEL_WIDTH_PX = 370
_BRAND_COLOUR = (30, 110, 200)
_AMBIENT_INTENSITY = 1.2
_ARROW_SCALE = 0.28
_ARROW_WIDTH_PX = 5
_DISPLAY_GAMMA = 2.2

ButtonHandle = viser.GuiButtonHandle
ControlGroupHandle = viser.GuiFolderHandle
FrameHandle = viser.FrameHandle
ArrowHandle = viser.TransformControlsHandle
NoticeKind = Literal["busy", "note", "error"]


class _LocalViserServer(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Do nothing: viser would open a tunnel to the internet."""


class Viewer:
    """The browser page: a control panel (`gui`), a 3D `scene`, a sheet that can cover the scene, and a notice bar.

    It listens on the first free port from `port` until `close`. Callbacks run as `tasks`, not on viser's thread.
    """

    def __init__(self, port: int, on_action: ActionHandler) -> None:
        router = RequestRouter(CLIENT_HTML_PATH.read_text("utf-8"), on_action)
        self._server = _start_server(port, router)
        self.url = router.get_url(self._server.get_port())
        self.gui = self._server.gui
        self.scene = self._server.scene
        self.tasks = TaskQueue()
        self.gui.configure_theme(show_logo=False, show_share_button=False, brand_color=_BRAND_COLOUR)
        self.gui.main_panel.dock_left()
        self.gui.main_panel.set_width(PANEL_WIDTH_PX)
        self.scene.configure_default_lights(cast_shadow=False)
        self.scene.configure_environment_map(None)
        self.scene.add_light_ambient("/light", intensity=_AMBIENT_INTENSITY)
        self._sheet = self.gui.add_html("")
        self._notice = self.gui.add_html("")
        self._notice_kind: NoticeKind | None = None

    def close(self) -> None:
        """Stop the server."""
        self._server.stop()

    def show_sheet(self, macro_name: str, /, **arguments: Any) -> None:
        """Cover the 3D scene with a macro of `tabs.html.j2`."""
        self._sheet.content = render_component(macro_name, **arguments)

    def hide_sheet(self) -> None:
        """Uncover the 3D scene."""
        self._sheet.content = ""

    def show_notice(self, text: str, kind: NoticeKind = "busy") -> None:
        """Show a message at the bottom of the page, in place of any earlier one."""
        self._notice_kind = kind
        self._notice.content = render_component("notice", text=text, kind=kind)

    def clear_notice(self, kind: NoticeKind | None = None) -> None:
        """Remove the message; if `kind` is given, only a message of that kind."""
        if kind in (None, self._notice_kind):
            self._notice_kind = None
            self._notice.content = ""

    def bind_control(self, control: Any, task: StudioTask) -> None:
        """Queue `task` whenever the user, rather than the studio, changes or clicks `control`."""
        is_button = isinstance(control, ButtonHandle)
        key: Hashable | None = None if is_button else object()  # every click counts, but only the latest value

        async def queue_task(event: Any) -> None:
            if event.client is not None:
                self.clear_notice()
                self.tasks.put(task, key)

        if is_button:
            control.on_click(queue_task)
        else:
            control.on_update(queue_task)

    def add_drag_arrow(
        self, name: str, rotation: np.ndarray, on_drag: Callable[[np.ndarray, bool], None]
    ) -> ArrowHandle:
        """Add an arrow that the user can drag along the x axis of `rotation` (3, 3).

        `on_drag` is queued with the arrow's position, and whether the drag is still in progress.
        """
        arrow = self.scene.add_transform_controls(
            name,
            scale=_ARROW_SCALE,
            line_width=_ARROW_WIDTH_PX,
            active_axes=(True, False, False),
            disable_sliders=True,
            disable_rotations=True,
            depth_test=False,
            wxyz=SO3.from_matrix(rotation).wxyz,
        )

        async def queue_drag(event: viser.TransformControlsEvent) -> None:
            self.tasks.put(partial(on_drag, np.array(arrow.position), event.phase != "end"), key=on_drag)

        arrow.on_update(queue_drag)
        return arrow

    def set_camera(self, position: Sequence[float] | np.ndarray, target: Sequence[float] | np.ndarray) -> None:
        """Aim the camera of every open window, and of those that open later."""
        client_cameras = [client.camera for client in self._server.get_clients().values()]
        for camera in (self._server.initial_camera, *client_cameras):
            camera.position = np.asarray(position, float)
            camera.look_at = np.asarray(target, float)

    def batch_updates(self) -> AbstractContextManager[None]:
        """Return a context whose changes to the scene appear together."""
        return self._server.atomic()


def render_component(macro_name: str, /, **arguments: Any) -> str:
    """Render a macro of `tabs.html.j2`. All HTML must reach the page this way, because it escapes the arguments."""
    return render_macro("tabs.html.j2", macro_name, **arguments)


def set_frame_pose(frame: FrameHandle, T_parent_frame: np.ndarray) -> None:
    """Move a scene node to a pose (4, 4)."""
    frame.position = T_parent_frame[:3, 3]
    frame.wxyz = SO3.from_matrix(T_parent_frame[:3, :3]).wxyz


def convert_to_line_colours(srgb: np.ndarray) -> np.ndarray:
    """Convert 8-bit sRGB colours to the linear values that viser's line segments expect."""
    return (255 * (srgb / 255) ** _DISPLAY_GAMMA).astype(np.uint8)


def _start_server(port: int, router: RequestRouter) -> viser.ViserServer:
    # viser prints a banner with a URL that lacks the token.
    with _intercept_serve(router) as intercepted_calls, redirect_stdout(io.StringIO()):
        server = _LocalViserServer(HOST, port, "inhand studio", verbose=False)
    if not intercepted_calls:
        server.stop()
        raise InhandError(
            f"The studio cannot restrict access to the server of viser {viser.__version__}; "
            "install the version in uv.lock"
        )
    return server


@contextmanager
def _intercept_serve(router: RequestRouter) -> Generator[list[tuple[Any, ...]]]:
    """Route the servers that `websockets` creates in this context through `router`. Yields their addresses."""
    original_serve = websocket_server.serve
    addresses = []

    def serve_through_router(handler: ConnectionHandler, *address: Any, **options: Any) -> Any:
        addresses.append(address)
        options |= {"process_request": router.process_request, "max_size": MAX_UPLOAD_BYTES}
        return original_serve(partial(router.handle_connection, handler), *address, **options)

    websocket_server.serve = serve_through_router  # type: ignore
    try:
        yield addresses
    finally:
        websocket_server.serve = original_serve

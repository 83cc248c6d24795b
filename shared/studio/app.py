"""The studio application: selects the tabs that apply to a run, and runs their event loop."""

import traceback
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..errors import InhandError, InputError
from .context import StudioContext, StudioServices
from .rerun import RerunPanel
from .run_directory import RunDirectory
from .tabs.base import Tab
from .tabs.cell import CellTab
from .tabs.cutouts import CutoutsTab
from .tabs.dataset import DatasetTab
from .tabs.failures import FailuresTab
from .tabs.inference import InferenceTab
from .tabs.pasting import PastingTab
from .task_queue import StudioTask
from .tubes.annotation_box_tab import AnnotationBoxTab
from .viser_adapter import ControlGroupHandle, Viewer, render_component

TAB_TYPES: tuple[type[Tab], ...] = (
    CellTab,
    AnnotationBoxTab,
    CutoutsTab,
    PastingTab,
    DatasetTab,
    FailuresTab,
    InferenceTab,
)


class _LoadedTab(NamedTuple):
    tab: Tab
    controls: ControlGroupHandle


def select_tab_types(run: RunDirectory) -> dict[str, type[Tab]]:
    """Return the tabs that have something to show for `run`, by title."""
    return {tab_type.TITLE: tab_type for tab_type in TAB_TYPES if tab_type.is_available(run)}


class Studio:
    """Serves the run in `root` at the URL `address`, from construction until the end of its `with` block.

    All browser windows share one state. Raises `InputError` if the directory has nothing to show.
    """

    def __init__(self, root: Path, port: int, services: StudioServices) -> None:
        run = RunDirectory(root)
        if not select_tab_types(run):
            raise InputError(
                " ".join(run.warnings) or f"{root} holds no plan, cut-outs, dataset or model to show; check the path"
            )
        self._services = services
        self._viewer = Viewer(port, self._queue_action)
        self.address = self._viewer.url
        self._menu = self._viewer.gui.add_html("")
        self._rerun_panel = RerunPanel(self._viewer, services, on_success=self._reload_run)
        self._loaded_tabs: dict[str, _LoadedTab] = {}
        self._current_title = ""
        self._set_run(run)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._rerun_panel.interrupt_process(wait=True)
        self._viewer.close()

    def serve(self) -> None:
        """Run the page's tasks on this thread until `KeyboardInterrupt`."""
        while True:
            self._run_task(self._viewer.tasks.get())
            self._run_task(partial(self._rerun_panel.update_status, self._context))

    def _run_task(self, task: StudioTask) -> None:
        try:
            task()
        except (InhandError, OSError) as error:
            self._viewer.show_notice(str(error), "error")
        except Exception as error:  # a bug or a corrupt file; the other tabs may still work
            traceback.print_exc()
            self._viewer.show_notice(f"This could not be shown: {error!r}", "error")
        self._viewer.clear_notice("busy")

    def _set_run(self, run: RunDirectory) -> None:
        self._context = StudioContext(run, self._viewer, self._services, self._rerun_panel.start_process)
        self._tab_types = select_tab_types(run)
        title = self._current_title if self._current_title in self._tab_types else next(iter(self._tab_types), "")
        self._viewer.tasks.put(partial(self._open_tab, title))

    def _reload_run(self) -> None:
        run = RunDirectory(self._context.run.root)
        for tab, controls in self._loaded_tabs.values():
            tab.hide()
            controls.remove()
        self._loaded_tabs.clear()
        self._set_run(run)

    def _open_tab(self, title: str) -> None:
        if title not in self._tab_types:
            return
        self._current_title = title
        run = self._context.run
        self._menu.content = render_component(
            "menu", titles=list(self._tab_types), current_title=title, directory=run.root, warnings=run.warnings
        )
        for loaded_title, (tab, controls) in self._loaded_tabs.items():
            controls.visible = loaded_title == title
            tab.hide()
        self._viewer.show_sheet("blank_sheet")
        if title not in self._loaded_tabs:
            self._loaded_tabs[title] = self._load_tab(self._tab_types[title])
        self._loaded_tabs[title].tab.show()

    def _load_tab(self, tab_type: type[Tab]) -> _LoadedTab:
        controls = self._viewer.gui.add_folder(None)
        try:
            with controls:
                return _LoadedTab(tab_type(self._context), controls)
        except Exception:
            controls.remove()
            raise

    def _queue_action(self, message: dict[str, Any]) -> None:
        self._viewer.tasks.put(partial(self._dispatch_action, **message))

    def _dispatch_action(self, action: str, **arguments: Any) -> None:
        self._viewer.clear_notice()
        if action == "tab":
            self._open_tab(arguments["value"])
        elif action == "upload":
            if InferenceTab.TITLE not in self._tab_types:
                raise InputError("This directory has no model to run on an image")
            self._open_tab(InferenceTab.TITLE)
        # The current tab may have no handler: a click can come from a sheet that has just been replaced.
        loaded = self._loaded_tabs.get(self._current_title)
        if loaded and (handler := getattr(loaded.tab, f"handle_{action}", None)):
            handler(**arguments)

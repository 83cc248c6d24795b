"""Reruns the later stages in a subprocess, and shows its progress in the control panel."""

import os
import signal
import subprocess
import threading
from collections import deque
from functools import partial
from typing import Any, Literal

from ..cutouts.review import ReviewDecisions
from ..errors import InputError
from .context import StudioContext, StudioServices, SynthChanges
from .task_queue import StudioTask
from .viser_adapter import Viewer, render_component

LOG_LINE_COUNT = 8
_SCORE_TITLES = {"map50": "mAP50", "iou": "IoU"}
_PANEL_ORDER = 1e6  # below every tab's controls


class RerunPanel:
    """The start and stop buttons, and the status. `on_success` is called once a rerun has changed the directory."""

    def __init__(self, viewer: Viewer, services: StudioServices, on_success: StudioTask) -> None:
        self._viewer = viewer
        self._services = services
        self._on_success = on_success
        self._process: subprocess.Popen[str] | None = None
        self._log: deque[str] = deque(maxlen=LOG_LINE_COUNT)
        self._state: Literal["idle", "running", "done", "failed"] = "idle"
        self._current_summary: dict[str, Any] = {}
        self._previous_summary: dict[str, Any] = {}
        self._status = viewer.gui.add_html("", order=_PANEL_ORDER)
        self._start_button = viewer.gui.add_button("Rerun the later stages", order=_PANEL_ORDER + 1, visible=False)
        self._stop_button = viewer.gui.add_button("Stop", color="red", order=_PANEL_ORDER + 2, visible=False)
        viewer.bind_control(self._start_button, partial(self.start_process, {}))
        viewer.bind_control(self._stop_button, self.interrupt_process)

    def start_process(self, synth_changes: SynthChanges) -> None:
        """Start a rerun. Raises `InputError` if one is in progress."""
        if self._process:
            raise InputError("The later stages are already running; wait for them, or stop them")
        self._process = subprocess.Popen(
            self._services.build_rerun_command(synth_changes),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            env=os.environ | {"HF_HUB_OFFLINE": "1"},  # the studio contacts no other host
        )
        self._log.clear()
        self._state = "running"
        self._previous_summary = self._current_summary
        threading.Thread(target=self._forward_output, args=(self._process,), daemon=True).start()

    def interrupt_process(self, *, wait: bool = False) -> None:
        """Send SIGINT to the rerun, if there is one."""
        if self._process:
            self._process.send_signal(signal.SIGINT)
            if wait:
                self._process.wait()

    def update_status(self, context: StudioContext) -> None:
        """Redraw the panel. It must be called after every task, since any may change the review."""
        run = context.run
        self._current_summary = run.summary
        applied_review = run.command.review if run.command else ReviewDecisions().identity
        score_changes = [
            (title, self._previous_summary[key], run.summary[key])
            for key, title in _SCORE_TITLES.items()
            if key in self._previous_summary and key in run.summary
        ]
        self._status.content = render_component(
            "rerun_status",
            state=self._state,
            log=list(self._log),
            is_stale=bool(run.cutout_directory) and context.review.decisions.identity != applied_review,
            can_rerun=run.can_rerun,
            score_changes=score_changes,
        )
        self._start_button.visible = run.can_rerun and self._process is None
        self._stop_button.visible = self._process is not None

    def _forward_output(self, process: subprocess.Popen[str]) -> None:
        with process:
            for line in process.stdout or ():
                self._viewer.tasks.put(partial(self._log.append, line.strip()))
        self._viewer.tasks.put(partial(self._handle_exit, process.returncode))

    def _handle_exit(self, return_code: int) -> None:
        self._process = None
        if return_code:  # a failed command leaves the earlier result unchanged
            self._state = "failed"
        else:
            self._state = "done"
            self._on_success()

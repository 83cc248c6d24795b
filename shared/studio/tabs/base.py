"""Base classes of the studio's tabs."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from ..context import StudioContext
from ..run_directory import RunDirectory
from ..task_queue import StudioTask
from ..viser_adapter import ButtonHandle, render_component


class Tab(ABC):
    """One tab. It is constructed, and adds its controls, when it is first opened.

    A click on a page element with `data-action="NAME"` calls the method `handle_NAME`, with `data-value` as `value`.
    """

    TITLE: ClassVar[str]

    def __init__(self, context: StudioContext) -> None:
        self.context = context
        self.viewer = context.viewer
        self.gui = context.viewer.gui

    @staticmethod
    @abstractmethod
    def is_available(run: RunDirectory) -> bool:
        """Return whether `run` has anything for this tab to show."""

    @abstractmethod
    def show(self) -> None:
        """Draw or redraw the tab's sheet or 3D scene."""

    def hide(self) -> None:  # noqa: B027
        """Hide the tab's 3D scene, if it has one."""

    def add_help_text(self, text: str) -> None:
        """Add a paragraph to the control panel."""
        self.gui.add_html(render_component("help_text", text=text))

    def add_button(self, label: str, on_click: StudioTask, **viser_options: Any) -> ButtonHandle:
        """Add a button to the control panel."""
        button = self.gui.add_button(label, **viser_options)
        self.viewer.bind_control(button, on_click)
        return button


class Pagination(NamedTuple):
    """The argument of the `pager` macro."""

    page_index: int
    page_count: int


class PagedTab(Tab):
    """A tab whose sheet shows one page of a list."""

    PAGE_SIZE: ClassVar[int]
    _page_index = 0

    def handle_page(self, value: str, **_: Any) -> None:
        """Go to the 1-based page number `value`."""
        if value.isdecimal():
            self._page_index = int(value) - 1
        self.show()

    def show_first_page(self) -> None:
        """Redraw from the start of the list, as a changed filter requires."""
        self._page_index = 0
        self.show()

    def paginate_items[T](self, items: Sequence[T]) -> tuple[Pagination, Sequence[T]]:
        """Return the current page, clamped to the existing ones, and its items."""
        page_count = max(math.ceil(len(items) / self.PAGE_SIZE), 1)
        page_index = min(max(self._page_index, 0), page_count - 1)
        start = page_index * self.PAGE_SIZE
        return Pagination(page_index, page_count), items[start : start + self.PAGE_SIZE]

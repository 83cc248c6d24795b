"""The Cut-outs tab: rejects, restores and corrects cut-outs, a page at a time."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ...cutouts.contact_sheet import make_thumbnail
from ...cutouts.record import BACKGROUNDS_DIRECTORY, DISTRACTORS_DIRECTORY, get_photo_file_name, read_auxiliary_images
from ...errors import InputError
from ...html.images import EmbeddedImage
from ...parallel import map_in_threads
from ...runtime.filesystem import read_json
from ...runtime.model_hub import SAM_REPOSITORY
from ..context import StudioContext
from ..run_directory import RunDirectory
from .base import PagedTab

if TYPE_CHECKING:
    from ...learning.foundation_models import Sam
    from .mask_editor import MaskEditor

AUXILIARY_GROUPS = {"Distractors (unlabelled)": DISTRACTORS_DIRECTORY, "Backgrounds": BACKGROUNDS_DIRECTORY}
CACHED_PAGE_COUNT = 10
_ANY_STATE = "any"


class ReviewState(StrEnum):
    """A cut-out's state after the user's decisions. The values are also CSS classes."""

    KEPT = "kept"
    REJECTED = "rejected"
    FIXED = "fixed"
    AUTO_REJECTED = "auto-rejected"
    """`cut` rejected the photo, and the user has not drawn a mask."""


class CutoutCard(NamedTuple):
    """What the sheet shows of one cut-out."""

    item_index: int
    image: EmbeddedImage | None
    class_name: str
    file_name: str
    state: ReviewState
    is_editable: bool
    warning: str


class CutoutsTab(PagedTab):
    """Lists the auto-rejected photos, then the objects, then the auxiliary images. An action's `value` is an index."""

    TITLE = "Cut-outs"
    PAGE_SIZE = 60

    @staticmethod
    def is_available(run: RunDirectory) -> bool:
        return run.cutout_directory is not None

    def __init__(self, context: StudioContext) -> None:
        super().__init__(context)
        self._review = context.review
        self._items = [*context.rejected_photos, *context.cutouts]
        self._auto_rejected_count = len(context.rejected_photos)
        self._object_count = len(self._items)
        self._name_by_group: dict[str, str | None] = {"All classes": None}
        self._name_by_group |= {f"Class {name}": name for name in sorted({cutout.name for cutout in self._items})}
        for title, subdirectory in AUXILIARY_GROUPS.items():
            if images := read_auxiliary_images(self._review.root, subdirectory):
                self._items += images
                self._name_by_group[title] = subdirectory
        self._review_keys = [self._review.get_key(cutout) for cutout in self._items]
        self._page_indices: Sequence[int] = []
        self._mask_editor: MaskEditor | None = None
        self._get_thumbnail = lru_cache(maxsize=CACHED_PAGE_COUNT * self.PAGE_SIZE)(make_thumbnail)

        self.add_help_text(
            "Each cut-out should show the whole part and nothing else. Click one to reject it, and again to restore it."
        )
        self._group_dropdown = self.gui.add_dropdown("Show", list(self._name_by_group))
        self._state_dropdown = self.gui.add_dropdown("State", [_ANY_STATE, *map(str, ReviewState)])
        self._search_box = self.gui.add_text("File name", "")
        for control in (self._group_dropdown, self._state_dropdown, self._search_box):
            self.viewer.bind_control(control, self.show_first_page)
        self.add_button("Reject this page", self._reject_page, color="gray")
        self.add_button("Restore this page", self._restore_page, color="gray")

    def show(self) -> None:
        self._mask_editor = None
        states = {index: self._get_state(index) for index in self._filter_items()}
        selected_state = self._state_dropdown.value
        matching_indices = [index for index, state in states.items() if selected_state in (_ANY_STATE, state)]
        pagination, self._page_indices = self.paginate_items(matching_indices)
        state_counts = Counter(states.values())
        result = self.context.run.get_result("marker") or self.context.run.get_result("cut")
        self.viewer.show_sheet(
            "cutouts_sheet",
            cards=list(map_in_threads(self._make_card, self._page_indices)),
            pagination=pagination,
            state_counts={state: state_counts[state] for state in ReviewState},
            skipped=result.get("skipped", []),
        )

    def handle_reject(self, value: str, **_: Any) -> None:
        self._review.set_rejected([self._items[int(value)]], rejected=True)
        self.show()

    def handle_restore(self, value: str, **_: Any) -> None:
        self._review.set_rejected([self._items[int(value)]], rejected=False)
        self.show()

    def handle_clear_correction(self, value: str, **_: Any) -> None:
        self._review.clear_correction(self._items[int(value)])
        self.show()

    def handle_open_editor(self, value: str, **_: Any) -> None:
        from .mask_editor import MaskEditor  # defers torch

        self.viewer.show_notice("Loading SAM…")
        self._mask_editor = MaskEditor(self.context, self._items[int(value)], self._sam)
        self._mask_editor.show()

    def handle_edit_mask(self, value: str, x: float = 0, y: float = 0, is_negative: bool = False, **_: Any) -> None:
        """Pass the command `value` to the open mask editor. `x` and `y` are a click's position in the photo."""
        if (editor := self._mask_editor) is None:
            return
        match value:
            case "click":
                editor.add_click(x, y, is_positive=not is_negative)
            case "undo":
                editor.undo_click()
            case "next":
                editor.select_next_mask()
            case "zoom":
                editor.toggle_zoom()
            case "save":
                editor.save_mask()
                self.show()
            case "cancel":
                self.show()

    @cached_property
    def _sam(self) -> Sam:
        from ...learning.foundation_models import Sam  # defers torch

        source = self.context.run.get_inputs("cut").get("settings", {}).get("sam", SAM_REPOSITORY)
        return Sam(source, "cut.sam", self.context.services.device, allow_download=False)

    def _filter_items(self) -> Sequence[int]:
        """Return the indices in the selected group whose file names contain the search text."""
        name = self._name_by_group[self._group_dropdown.value]
        if name is None:
            indices = range(self._object_count)
        else:
            indices = [index for index, cutout in enumerate(self._items) if cutout.name == name]
        if search_text := self._search_box.value.casefold():
            return [index for index in indices if search_text in self._items[index].path.name.casefold()]
        return indices

    def _reject_page(self) -> None:
        if self._mask_editor:
            return
        self._review.reject_page(
            self._items[index] for index in self._page_indices if self._get_state(index) != ReviewState.AUTO_REJECTED
        )
        self.show()

    def _restore_page(self) -> None:
        if self._mask_editor:
            return
        self._review.restore_page(self._items[index] for index in self._page_indices)
        if rejected_count := sum(self._get_state(index) == ReviewState.REJECTED for index in self._page_indices):
            self.viewer.show_notice(
                f"Individually rejected cut-outs stay rejected ({rejected_count}); click one to restore it.", "note"
            )
        self.show()

    def _get_state(self, index: int) -> ReviewState:
        if (decision := self._review.decisions.cutouts.get(self._review_keys[index])) is None:
            return ReviewState.AUTO_REJECTED if index < self._auto_rejected_count else ReviewState.KEPT
        return ReviewState.REJECTED if decision.rejected else ReviewState.FIXED

    def _make_card(self, index: int) -> CutoutCard:
        run = self.context.run
        cutout = self._items[index]
        state = self._get_state(index)
        has_photo = run.find_file(self._review.root / get_photo_file_name(cutout.source)) is not None
        warning = ""
        if state == ReviewState.AUTO_REJECTED:
            warning = read_json(cutout.path.with_suffix(".json")).get("reason", "")
        try:
            image = self._get_thumbnail(run.require_file(self._review.apply_correction(cutout).path))
        except InputError as error:
            image = None
            warning = str(error)
        is_editable = has_photo and index < self._object_count
        return CutoutCard(index, image, cutout.name, cutout.path.name, state, is_editable, warning)

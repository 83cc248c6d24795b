"""Redraws one cut-out's mask with SAM, from clicks on its source photo."""

from dataclasses import replace

from ...cutouts.matting import Matte, extract_matte_from_logits
from ...cutouts.photos.click_segmenter import Click, ClickSegmenter, find_interior_click
from ...cutouts.record import Cutout, RejectedError, get_photo_file_name
from ...cutouts.writer import make_cutout_record
from ...datasets.masks import encode_rle
from ...datasets.preview import format_svg_outline
from ...errors import InputError
from ...html.images import BoxOverlay, embed_image
from ...imaging.image_io import read_image
from ...learning.foundation_models import Sam
from ..context import StudioContext

PHOTO_MAX_SIDE_PX = 1400
PREVIEW_MAX_SIDE_PX = 300
MASK_STYLE = "c5"


class MaskEditor:
    """One editing session. Nothing is stored before `save_mask`.

    Each edit redraws the sheet, and raises `InputError` if the clicks give no mask.
    """

    def __init__(self, context: StudioContext, cutout: Cutout, sam: Sam) -> None:
        self._context = context
        self._cutout = cutout
        self._sam = sam
        self._photo = read_image(context.run.require_file(context.review.root / get_photo_file_name(cutout.source)))
        current = context.review.apply_correction(cutout)
        self._original_matte = Matte(current.read_rgba(), *current.box_xywh[:2]) if current.box_xywh else None
        self._matte = self._original_matte
        self._clicks: list[Click] = []
        self._candidate_index = 0
        self._encode_photo(focus=None)

    def show(self) -> None:
        """Draw the photo, the clicks and the current mask."""
        matte = self._matte
        overlays = []
        if matte:
            size = self._photo.shape[1], self._photo.shape[0]
            outline = format_svg_outline(encode_rle(matte.patch, size), size)
            overlays.append(BoxOverlay(matte.patch.box, MASK_STYLE, "the mask", outline))
        self._context.viewer.show_sheet(
            "mask_editor_sheet",
            cutout=self._cutout,
            photo=replace(self._embedded_photo, overlays=overlays),
            clicks=self._clicks,
            preview=embed_image(matte.rgba, max_side=PREVIEW_MAX_SIDE_PX) if matte else None,
            is_changed=matte is not self._original_matte,
            is_zoomed=self._is_zoomed,
        )

    def add_click(self, x: float, y: float, *, is_positive: bool) -> None:
        """Add a point on the object, or off it, in the photo's pixels."""
        self._clicks.append((x, y, is_positive))
        self._update_mask()

    def undo_click(self) -> None:
        """Remove the last click, if there is one."""
        del self._clicks[-1:]
        self._update_mask()

    def select_next_mask(self) -> None:
        """Cycle through SAM's candidate masks for the current clicks."""
        self._update_mask(self._candidate_index + 1)

    def toggle_zoom(self) -> None:
        """Switch between the whole photo and the region around the mask, where SAM's edges are finer."""
        self._encode_photo(focus=None if self._is_zoomed else self._matte)
        self._update_mask()

    def save_mask(self) -> None:
        """Store the mask as a correction in the review, if it has changed."""
        if self._matte and self._matte is not self._original_matte:
            record = make_cutout_record(self._matte, self._cutout.source, self._photo.shape, self._cutout.grey)
            self._context.review.set_correction(self._cutout, self._matte.rgba, record)

    def _encode_photo(self, focus: Matte | None) -> None:
        self._context.viewer.show_notice("SAM is encoding the photo…")
        self._segmenter = ClickSegmenter(self._sam, self._photo, focus.patch if focus else None)
        self._is_zoomed = focus is not None
        crop = self._photo[self._segmenter.window]
        x, y = self._segmenter.top_left.tolist()
        region = x, y, crop.shape[1], crop.shape[0]
        self._embedded_photo = replace(embed_image(crop, max_side=PHOTO_MAX_SIDE_PX), region=region)

    def _update_mask(self, candidate_index: int = 0) -> None:
        self._candidate_index = candidate_index
        try:
            self._matte = self._predict_matte() if self._clicks else self._original_matte
        except RejectedError:
            raise InputError("These clicks give no mask; click on the part, or undo a click") from None
        finally:
            self.show()

    def _predict_matte(self) -> Matte:
        clicks = self._clicks
        if self._original_matte and not any(is_positive for _, _, is_positive in clicks):
            clicks = [find_interior_click(self._original_matte.patch), *clicks]  # the user only removes a region
        candidates = self._segmenter.predict_masks(clicks)
        return extract_matte_from_logits(self._photo, candidates[self._candidate_index % len(candidates)])

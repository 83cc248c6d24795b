"""The appearance reference, and its storage as an attachment of a model's weights."""

from collections.abc import Mapping
from typing import Any

from ....runtime.settings import Settings, parse_settings
from ....runtime.stage_cache import compute_digest
from .light import LightModel, TableSamples
from .template import CapTemplate

ATTACHMENT_PREFIX = "cap_appearance/"


class TaughtCap(Settings):
    """A template, and how far the views that it was fitted to typically deviate from it."""

    template: CapTemplate
    """The radial profile of the cap's top."""
    typical_log_albedo: float
    """A high percentile of the views' absolute `CapDeviation.log_albedo`."""
    typical_pattern: float
    """The same percentile of `CapDeviation.pattern`."""
    typical_shape_mm: float
    """The same percentile of `CapDeviation.shape_mm`."""


class AppearanceReference(Settings):
    """What is needed to predict the appearance of each taught cap anywhere in the cell."""

    light: LightModel
    """The model of the projector's light."""
    table: TableSamples
    """The samples against which a scan's exposure is measured."""
    caps: dict[str, TaughtCap]
    """The taught caps, by tube type."""

    def to_attachment(self) -> dict[str, Any]:
        """Serialise under a content-derived key, so that a model can hold one reference for each of its collections."""
        values = self.model_dump(mode="json")
        return {ATTACHMENT_PREFIX + compute_digest(values): values}


def parse_attachments(attachments: Mapping[str, Any], source: str) -> list[AppearanceReference]:
    """Return the references among a model's `attachments`. Raises `InputError`, naming `source`, if one is invalid."""
    names = [name for name in attachments if name.startswith(ATTACHMENT_PREFIX)]
    return [parse_settings(AppearanceReference, attachments[name], source) for name in names]

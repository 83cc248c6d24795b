"""Fitting the appearance reference to the in-hand views that the `cut` stage stores with the cut-outs."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from ....cell import Calibration
from ....cutouts.record import TABLES_DIRECTORY, Cutout, read_auxiliary_images, read_height_map
from ....geometry.camera import Camera
from ....geometry.transforms import transform_points
from ....runtime.settings import MM
from ..stored_views import list_classes_with_views, read_views
from .light import TABLE_TOLERANCE, LightGeometry, LightModel, TableSamples, compute_light_geometry
from .reference import AppearanceReference, TaughtCap
from .surface import EDGE_MARGIN_MM, SATURATION_LEVEL, SRGB_GAMMA, CapSurface, linearize_image, measure_surface
from .template import MIN_LEVEL, MIN_PIXELS, PROFILE_STEP_MM, CapTemplate

TABLE_GRID_SIZE = 20
TYPICAL_PERCENTILE = 90
# Standard deviations for the fit: of the logarithm of a view's level, and then of the priors.
LEVEL_SIGMA = 0.03
SHADE_SIGMA = 0.07  # between the tubes of one type
BEAM_SIGMAS = np.array([1, 1, 5, 5, 5])
GLOSS_SIGMA = 0.5
SHARPNESS_PRIOR = 50
LOG_SHARPNESS_SIGMA = 1
INITIAL_GLOSS = 0.05
INITIAL_LOG_GAIN = 0.3
MIN_ALBEDO = 1e-3


class _Sample(NamedTuple):
    """One view of a cap. Views with the same `grip` show the same tube."""

    class_name: str
    grip: tuple[str, str]
    radius_mm: float
    surface: CapSurface
    geometry: LightGeometry
    exposure: float
    level: float


def fit_reference(directory: Path, cutouts: Sequence[Cutout]) -> AppearanceReference | None:
    """Fit to the accepted `cutouts` of a cut-out `directory`. Returns None unless they are caps from a cell."""
    names = sorted(
        {cutout.name for cutout in cutouts if "tube" in cutout.view} & set(list_classes_with_views(directory))
    )
    samples = [sample for name in names for sample in _load_samples(directory, name, cutouts)]
    if not samples:
        return None
    has_projector = any(cutout.grey for cutout in cutouts if cutout.name in names)
    light, glosses = _fit_light(samples, has_projector)
    caps = {
        name: _fit_cap([sample for sample in samples if sample.class_name == name], light, gloss)
        for name, gloss in glosses.items()
    }
    return AppearanceReference(light=light, table=_sample_table(directory, light), caps=caps)


def _load_samples(directory: Path, name: str, cutouts: Sequence[Cutout]) -> list[_Sample]:
    """Pair each stored view, which has the depth, with the cut-out of the same pose, which has the exposure."""
    cutouts = [cutout for cutout in cutouts if cutout.name == name and "tube" in cutout.view]
    T_cam_hands = np.array([cutout.view["T_cam_hand"] for cutout in cutouts])
    samples = []
    for view in read_views(directory, name).views:
        matches = np.flatnonzero(np.isclose(T_cam_hands, np.linalg.inv(view.T_hand_cam)).all(axis=(1, 2)))
        radius_mm = view.held.cap_diameter / 2 / MM
        surface = measure_surface(view.window, view.T_hand_cam, np.array([0, 0, view.nominal_top_height]), radius_mm)
        if not len(matches) or surface is None:
            continue
        levels = surface.levels[np.linalg.norm(surface.offsets_mm, axis=1) < radius_mm - EDGE_MARGIN_MM]
        if np.isfinite(levels).sum() < 2 * MIN_PIXELS:
            continue
        record = cutouts[matches[0]].view
        T_hand_projector = view.T_hand_cam @ np.linalg.inv(record["T_base_cam"]) @ record["T_base_projector"]
        geometry = compute_light_geometry(surface.centre[None], surface.normal[None], view.T_hand_cam, T_hand_projector)
        exposure = record["exposure"] ** (1 if view.window.grey else SRGB_GAMMA)  # it was metered on raw values
        grip = (view.held.handover, view.held.arm)
        samples.append(_Sample(name, grip, radius_mm, surface, geometry, exposure, float(np.nanmedian(levels))))
    return samples


def _fit_light(samples: list[_Sample], has_projector: bool) -> tuple[LightModel, dict[str, float]]:
    """Fit the light and each type's gloss together. Each type's albedo and each tube's shade are nuisance terms."""
    names, type_indices = np.unique([sample.class_name for sample in samples], return_inverse=True)
    grips, grip_indices = np.unique([str(sample.grip) for sample in samples], return_inverse=True)
    geometry = LightGeometry(*map(np.concatenate, zip(*(sample.geometry for sample in samples), strict=True)))
    exposures = np.array([sample.exposure for sample in samples])
    log_levels = np.log(np.maximum([sample.level for sample in samples], MIN_LEVEL))
    sections = np.cumsum([len(BEAM_SIGMAS), 1, len(names), len(names)])

    def build_light(parameters: np.ndarray) -> LightModel:
        beam, (log_sharpness,), *_ = np.split(parameters, sections)
        sharpness = SHARPNESS_PRIOR * np.exp(log_sharpness)
        return LightModel(has_projector=has_projector, beam=beam.tolist(), glint_sharpness=sharpness)

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        beam, log_sharpness, glosses, log_albedos, log_shades = np.split(parameters, sections)
        diffuse, specular = build_light(parameters).compute_gains(geometry)
        albedos = np.exp(log_albedos[type_indices] + log_shades[grip_indices])
        expected = exposures * (albedos * diffuse + np.abs(glosses)[type_indices] * specular)
        errors = np.log(np.clip(expected, MIN_LEVEL, 1)) - log_levels
        priors = beam / BEAM_SIGMAS, log_sharpness / LOG_SHARPNESS_SIGMA, glosses / GLOSS_SIGMA
        return np.concatenate([errors / LEVEL_SIGMA, *priors, log_shades / SHADE_SIGMA])

    initial_albedos = [np.median(log_levels[type_indices == index]) - INITIAL_LOG_GAIN for index in range(len(names))]
    initial = np.concatenate(
        [np.zeros(sections[1]), np.full(len(names), INITIAL_GLOSS), initial_albedos, np.zeros(len(grips))]
    )
    parameters = least_squares(compute_residuals, initial, loss="soft_l1", f_scale=2).x
    glosses = np.abs(np.split(parameters, sections)[2])
    return build_light(parameters), dict(zip(names.tolist(), glosses.tolist(), strict=True))


def _fit_cap(samples: list[_Sample], light: LightModel, gloss: float) -> TaughtCap:
    """Fit the template of one type. Saturated views are ignored for the albedo, unless all views are saturated."""
    gains = [np.ravel(light.compute_gains(sample.geometry)) * sample.exposure for sample in samples]
    radii = np.concatenate([np.linalg.norm(sample.surface.offsets_mm, axis=1) for sample in samples])
    heights_mm = np.concatenate([sample.surface.heights_mm for sample in samples])
    always_saturated = all(sample.level >= SATURATION_LEVEL for sample in samples)
    albedos = np.concatenate(
        [
            (sample.surface.levels - gloss * specular)
            / diffuse
            * (1 if always_saturated or sample.level < SATURATION_LEVEL else np.nan)
            for sample, (diffuse, specular) in zip(samples, gains, strict=True)
        ]
    )
    radius_mm = samples[0].radius_mm
    template = CapTemplate(
        radius_mm=radius_mm,
        gloss=gloss,
        albedos=np.maximum(_compute_profile(albedos, radii, radius_mm), MIN_ALBEDO).tolist(),
        heights_mm=_compute_profile(heights_mm, radii, radius_mm).tolist(),
    )
    deviations = [
        template.compute_deviation(sample.surface, *gain) for sample, gain in zip(samples, gains, strict=True)
    ]
    magnitudes = [
        (0 if deviation.is_saturated else abs(deviation.log_albedo), deviation.pattern, deviation.shape_mm)
        for deviation in filter(None, deviations)
    ]
    log_albedo, pattern, shape_mm = np.percentile(magnitudes, TYPICAL_PERCENTILE, axis=0)
    return TaughtCap(
        template=template, typical_log_albedo=log_albedo, typical_pattern=pattern, typical_shape_mm=shape_mm
    )


def _compute_profile(values: np.ndarray, radii: np.ndarray, radius_mm: float) -> np.ndarray:
    """Return the median of `values` at each step of radius. A step that no view measured is interpolated."""
    valid = np.isfinite(values) & (radii < radius_mm - EDGE_MARGIN_MM)
    steps = (radii[valid] / PROFILE_STEP_MM).astype(int)
    measured_steps = np.unique(steps)
    medians = [np.median(values[valid][steps == step]) for step in measured_steps]
    return np.interp(np.arange(measured_steps[-1] + 1), measured_steps, medians).round(4)


def _sample_table(directory: Path, light: LightModel) -> TableSamples:
    """Sample the scan of the empty table on a grid. The cut-outs' exposures are relative to that scan."""
    tables = read_auxiliary_images(directory, TABLES_DIRECTORY)
    if not tables:
        return TableSamples(positions=[], albedos=[])
    table = tables[0]
    calibration = Calibration(np.array(table.view["T_base_cam"]), np.array(table.view["T_base_projector"]))
    camera = Camera(**table.view["camera"])
    min_corner, max_corner = np.array(table.view["work_area"])
    grid = np.meshgrid(*np.linspace(min_corner, max_corner, TABLE_GRID_SIZE).T, 0)
    positions = np.stack(grid, axis=-1).reshape(-1, 3).round(4)
    T_cam_base = np.linalg.inv(calibration.T_base_cam)
    positions = positions[camera.is_in_view(transform_points(T_cam_base, positions))]
    columns, rows = np.rint(camera.project(transform_points(T_cam_base, positions))).astype(int).T
    levels = linearize_image(table.read_rgba(), table.grey)[rows, columns]
    on_table = np.abs(read_height_map(table)[rows, columns]) < TABLE_TOLERANCE
    is_valid = on_table & (levels > 0) & (levels < SATURATION_LEVEL)
    albedos = levels / light.compute_table_gains(positions, calibration)
    return TableSamples(positions=positions[is_valid, :2].tolist(), albedos=albedos[is_valid].round(5).tolist())

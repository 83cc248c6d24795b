"""The keys of the invisible marker: labels from fluorescent paint."""

from functools import partial

from ..collection.filming import film_uv_pairs
from ..collection.settings import FilmSettings
from ..cutouts.marker.settings import MarkerSettings
from ..cutouts.sources.marker import label_marker_frames
from ..errors import InputError
from ..runtime.settings import UserPath
from ..runtime.stage_cache import Destination, Stage
from ..runtime.targets import bind_target, describe_target
from .task import Component
from .workcell import Workcell
from .workspace import Workspace


class MarkerLabelling(Component):
    """Labels pairs of regular and UV frames, which are saved or which a cell takes first."""

    title = "The invisible marker"
    shorthands = ("marker.task",)

    frames: UserPath | None = None
    """A directory of NAME_rgb and NAME_uv images, or of videos in which the two alternate."""
    marker: MarkerSettings = MarkerSettings()
    """How the fluorescence becomes masks."""
    film: FilmSettings = FilmSettings()
    """How a cell takes the pairs, without `frames=`."""
    workcell: Workcell

    def run_stages(self, workspace: Workspace, output: Destination) -> dict[str, Stage]:
        """The `marker` stage in `output`, after a `film` stage in the cache unless `frames` is given."""
        if self.frames:
            return {"marker": label_marker_frames(self.frames, output, self.marker)}
        workcell = self.workcell
        if (booth := workcell.cell.booth) is None:
            raise InputError("This cell has no lamps; give frames=, or use cell=sim or cell=real")
        workcell.check_not_stale(workspace.directory)
        connect = partial(bind_target(booth), workcell.setup, workcell.seed)
        filmed = film_uv_pairs(connect, workspace.cache, self.film, [describe_target(booth), workcell.seed])
        return {"film": filmed, "marker": label_marker_frames(filmed.path, output, self.marker.replace(steady=True))}

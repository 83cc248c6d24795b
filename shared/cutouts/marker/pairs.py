"""Reads pairs of regular and UV frames from image files, and from videos in which the two alternate."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...errors import InputError
from ...imaging.image_io import IMAGE_FILE_SUFFIXES, read_image
from ...runtime.filesystem import list_visible_files, make_natural_sort_key

VIDEO_SUFFIXES = {".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v"}
PAIR_STEM_PATTERN = re.compile(r"(?i)(?P<name>.+)[_ -](?P<role>rgb|uv)")


class FramePair(NamedTuple):
    """A regular frame and the UV frame after it. The `read_` functions return RGB images.

    Attributes:
        name: The stem of its output files.
        source: The regular frame's file, or `<video>#<frame index>`.
        take: Its directory or video. The frames of one take are similar.
        is_candidate: Whether it is two consecutive video frames, which may not be a regular and a UV frame.
        read_previous_uv: Reads the frame before the regular one, if the frames are evenly spaced in time.
    """

    name: str
    source: str
    take: Path
    read_regular: Callable[[], np.ndarray]
    read_uv: Callable[[], np.ndarray]
    is_candidate: bool = False
    read_previous_uv: Callable[[], np.ndarray] | None = None


class FramePairReader:
    """Iterates over the pairs below the directory `root`, or in the video `root`, in the order of their names.

    `skipped` lists the files that are in no pair. `is_evenly_spaced` applies to image files; a video always is.
    Raises `InputError` if there is neither a pair nor a video.
    """

    def __init__(self, root: Path, *, is_evenly_spaced: bool = False) -> None:
        files = [root] if root.is_file() else list_visible_files(root)
        self.skipped: list[dict[str, str]] = []
        self._video_paths = [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
        image_paths = [path for path in files if path.suffix.lower() in IMAGE_FILE_SUFFIXES]
        self._image_pairs = self._pair_images(image_paths, is_evenly_spaced)
        if not self._image_pairs and not self._video_paths:
            raise InputError(f"{root} holds no video, and no pairs of images named NAME_rgb and NAME_uv")

    def __iter__(self) -> Iterator[FramePair]:
        """A dropped frame would swap the roles in a video, so every two consecutive frames are a candidate."""
        yield from self._image_pairs
        for path in self._video_paths:
            read_previous = None
            for index, (first, second) in enumerate(pairwise(self._decode_video(path))):
                yield FramePair(
                    name=f"{path.stem}-{index:06d}",
                    source=f"{path}#{index}",
                    take=path,
                    read_regular=first.view,
                    read_uv=second.view,
                    is_candidate=True,
                    read_previous_uv=read_previous,
                )
                read_previous = first.view

    def _pair_images(self, paths: list[Path], is_evenly_spaced: bool) -> list[FramePair]:
        groups = defaultdict(lambda: defaultdict(list))
        for path in paths:
            match = PAIR_STEM_PATTERN.fullmatch(path.stem)
            name, role = (match["name"], match["role"].lower()) if match else (path.name, None)
            groups[path.parent, name][role].append(path)
        pairs: list[FramePair] = []
        for directory, name in sorted(groups, key=lambda key: tuple(map(make_natural_sort_key, key))):
            paths_by_role = groups[directory, name]
            if not len(paths_by_role["rgb"]) == len(paths_by_role["uv"]) == 1:
                self.skipped += [
                    {"file": str(path), "reason": "it is not one of NAME_rgb and NAME_uv"}
                    for role_paths in paths_by_role.values()
                    for path in role_paths
                ]
                continue
            has_previous = is_evenly_spaced and pairs and pairs[-1].take == directory
            pair = FramePair(
                name=name,
                source=str(paths_by_role["rgb"][0]),
                take=directory,
                read_regular=partial(read_image, paths_by_role["rgb"][0]),
                read_uv=partial(read_image, paths_by_role["uv"][0]),
                read_previous_uv=pairs[-1].read_uv if has_previous else None,
            )
            pairs.append(pair)
        return pairs

    def _decode_video(self, path: Path) -> Iterator[np.ndarray]:
        video = cv2.VideoCapture(str(path))
        try:
            has_frame, frame = video.read()
            if not has_frame:
                self.skipped.append({"file": str(path), "reason": "it cannot be read as a video"})
            while has_frame:
                yield cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
                has_frame, frame = video.read()
        finally:
            video.release()

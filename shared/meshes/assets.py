"""Locating and decoding the material, texture and buffer files that a mesh file references."""

import unicodedata
from dataclasses import replace
from io import BytesIO
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np
from PIL import Image

from ..imaging.image_io import MAX_PIXELS, allow_large_images, downscale_image
from .formats import MAX_FILE_BYTES
from .pieces import MeshMaterial, MeshPiece

MAX_TEXTURE_PX = 1024  # more is not visible in a rendered image
TEXTURE_DIRECTORIES = ("textures", "texture", "tex", "images", "maps", "materials", "../textures")
RANDOM_COLOUR_NOTE = "the surfaces that use it are rendered in random colours"


class AssetResolver:
    """Resolves the references of the file at `mesh_path`, and records `used_paths` and `skipped` entries."""

    def __init__(self, mesh_path: Path) -> None:
        self.mesh_path = mesh_path
        self.used_paths: set[Path] = set()
        self.skipped: list[dict[str, str]] = []
        self._textures: dict[Path, np.ndarray | None] = {}
        self._listings: dict[Path, dict[str, Path]] = {}

    def report_problem(self, reason: str, file: Path | str | None = None) -> None:
        """Record a problem once. `file` defaults to the mesh file."""
        entry = {"file": str(file or self.mesh_path), "reason": reason}
        if entry not in self.skipped:
            self.skipped.append(entry)

    def report_missing_file(self, reference: str) -> None:
        """Record that the referenced material or texture file `reference` was not found."""
        self.report_problem(f"it is missing, but {self.mesh_path} references it; {RANDOM_COLOUR_NOTE}", reference)

    def find_file(self, reference: str, directory: Path | None = None) -> Path | None:
        """Find `reference` relative to `directory`, or else to the mesh file, and add it to `used_paths`.

        References often come from another computer. Letter case, separators and percent-encoding may differ, and
        leading components are dropped until a file matches.
        """
        directories = dict.fromkeys([directory or self.mesh_path.parent, self.mesh_path.parent])
        for spelling in dict.fromkeys([reference, unquote(reference)]):
            posix_path = PurePosixPath(spelling.strip("\"' ").replace("\\", "/").removeprefix("file://"))
            parts = posix_path.relative_to(posix_path.anchor).parts
            candidates = [parts[start:] for start in range(len(parts))]
            candidates += [(*name.split("/"), posix_path.name) for name in (self.mesh_path.stem, *TEXTURE_DIRECTORIES)]
            searches = [(start, candidate) for candidate in candidates for start in directories]
            if posix_path.anchor == "/":
                searches.insert(0, (Path("/"), parts))
            for start, candidate in searches:
                if path := self._match_path(start, candidate):
                    self.used_paths.add(path.resolve())
                    return path
        return None

    def _match_path(self, path: Path, parts: tuple[str, ...]) -> Path | None:
        """Return the file at `path / parts`, ignoring letter case and Unicode normalization."""
        try:
            for part in parts:
                path = path / part if (path / part).exists() else self._list_directory(path)[_fold_name(part)]
            return path if path.is_file() else None
        except KeyError, OSError:
            return None

    def _list_directory(self, directory: Path) -> dict[str, Path]:
        if directory not in self._listings:
            self._listings[directory] = {_fold_name(path.name): path for path in sorted(directory.iterdir())}
        return self._listings[directory]

    def read_texture(self, reference: str, directory: Path | None = None) -> np.ndarray | None:
        """Return the RGB image that `find_file` locates, or None after reporting why there is none."""
        if (path := self.find_file(reference, directory)) is None:
            self.report_missing_file(reference)
            return None
        if path not in self._textures:
            self._textures[path] = self.decode_texture(path)
        return self._textures[path]

    def decode_texture(self, source: Path | bytes) -> np.ndarray | None:
        """Return the RGB texels of an image file or its bytes, or None after reporting why they cannot be decoded.

        Mesh formats apply neither EXIF orientation nor colour profiles.
        """
        path = source if isinstance(source, Path) else None
        try:
            with allow_large_images(), Image.open(source if isinstance(source, Path) else BytesIO(source)) as image:
                if image.width * image.height > MAX_PIXELS:
                    raise ValueError(f"it has over {MAX_PIXELS // 10**6} million pixels")
                is_16_bit = image.mode.startswith("I")
                image_8_bit = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)) if is_16_bit else image
                return downscale_image(np.array(image_8_bit.convert("RGB")), MAX_TEXTURE_PX)
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            subject = "the texture" if path else "an embedded texture"
            self.report_problem(
                f"{subject} cannot be decoded ({type(error).__name__}), so use PNG or JPEG; {RANDOM_COLOUR_NOTE}", path
            )
            return None

    def apply_material(self, piece: MeshPiece, material: MeshMaterial) -> MeshPiece:
        """Return `piece` with `material`. A texture overrides vertex colours, which override the material's colour."""
        piece = replace(piece, names=(*piece.names, material.name))
        if material.texture is None:
            return replace(piece, colours=material.colour if piece.colours is None else piece.colours)
        if piece.uv is None:
            self.report_problem(
                f"material `{material.name}` has a texture, but its faces have no UV coordinates; {RANDOM_COLOUR_NOTE}"
            )
            return piece
        uv = piece.uv @ material.uv_transform[:, :2].T + material.uv_transform[:, 2]
        return replace(piece, colours=material.colour, texture=material.texture, uv=uv)


def read_size_limited_file(path: Path) -> bytes:
    """Return the content of `path`. Raises `ValueError` for a file over `MAX_FILE_BYTES`."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path.name} is over {MAX_FILE_BYTES // 10**6} MB")
    return path.read_bytes()


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

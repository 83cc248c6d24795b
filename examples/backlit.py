"""A source of cut-outs: dark parts on a light table. `backlit.yaml` is its preset."""

import io
from collections import Counter
from pathlib import Path
from typing import Any

from inhand.shared.runtime.filesystem import OutputDirectory
from inhand.shared.runtime.stage_cache import Destination, compute_fingerprint
from PIL import Image

import inhand


class BacklitSource(inhand.CutoutSource):
    backlit: Path
    """A directory of CLASS/NAME.png, each with one part."""
    threshold: int = 200
    """Grey levels below this belong to the part."""

    def cut_objects(self, output: Destination, *, device: str | None) -> inhand.Stage:
        # The stage is reused for as long as these inputs are the same.
        inputs = {"images": compute_fingerprint(self.backlit), "threshold": self.threshold}
        return inhand.run_stage(output, "cut", inputs, self._write_cutouts)

    def _write_cutouts(self, directory: OutputDirectory) -> dict[str, Any]:
        paths = sorted(self.backlit.glob("*/*.png"))
        for path in paths:
            image = Image.open(path).convert("RGB")
            image.putalpha(image.convert("L").point(lambda level: 255 * (level < self.threshold)))
            image.crop(image.getbbox()).save(content := io.BytesIO(), "png")
            directory.write_file(f"{path.parent.name}/{path.name}", content.getvalue())
        return {"cutouts": Counter(path.parent.name for path in paths), "skipped": []}

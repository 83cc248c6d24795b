"""Cut parts out of backlit images with a source of your own: `backlit.py` and `backlit.yaml`.

From a shell, with this directory on PYTHONPATH: inhand run input=backlit.yaml backlit=DIRECTORY
"""

from pathlib import Path

from PIL import Image, ImageDraw

import inhand

OUTPUT = Path("runs/examples/04")

if __name__ == "__main__":
    (OUTPUT / "images/nut").mkdir(parents=True, exist_ok=True)
    for index in range(4):
        image = Image.new("RGB", (160, 120), "white")
        ImageDraw.Draw(image).regular_polygon((80, 60, 40), 6, rotation=15 * index, fill=(70, 70, 80))
        image.save(OUTPUT / f"images/nut/{index}.png")

    preset = Path(__file__).with_name("backlit.yaml")
    summary = inhand.execute("cut", [f"input={preset}", f"backlit={OUTPUT / 'images'}", f"out={OUTPUT / 'cutouts'}"])
    print(summary["cutouts"])

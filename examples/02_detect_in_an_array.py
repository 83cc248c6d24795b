"""Detect objects in an OpenCV frame, and save an annotated copy. Run example 01 first."""

from pathlib import Path

import cv2
from PIL import Image

import inhand

INPUT = Path("runs/examples/01")
OUTPUT = Path("runs/examples/02")

if __name__ == "__main__":
    detector = inhand.Detector(INPUT / "model/weights.pt")
    frame = cv2.imread(str(min((INPUT / "dataset/images/val").iterdir())))
    detections = detector.detect(frame, channel_order="bgr")
    for detection in detections:
        print(detection.name, f"{detection.score:.2f}", detection.box)
    print(detections.counts)

    OUTPUT.mkdir(parents=True, exist_ok=True)
    Image.fromarray(detections.plot()).save(OUTPUT / "annotated.png")

"""Labelled images: their records and masks, the YOLO and COCO writer, and the reader of other tools' exports."""

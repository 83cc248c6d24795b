"""`inference.json`, beside a dataset's `data.yaml`: metadata that training copies into the weights."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..runtime.filesystem import OutputDirectory, check_format_version, read_json
from ..runtime.settings import Settings, parse_settings

FORMAT_VERSION = 1
INFERENCE_FILE = "inference.json"


class InferenceData(Settings):
    """The content of `inference.json`."""

    format: int = FORMAT_VERSION
    """The version of the file's format."""
    merge: dict[str, str] = {}
    """For each class that is merged with others, the name of the class that it is trained as."""
    attachments: dict[str, Any] = {}
    """JSON values by name, which training stores without interpreting them."""

    def write_file(self, output_directory: OutputDirectory) -> None:
        """Write the file, unless it would be empty."""
        if self.merge or self.attachments:
            output_directory.write_json(INFERENCE_FILE, self.model_dump(mode="json"), indent=None)


def read_inference_data(dataset_paths: Iterable[Path]) -> InferenceData:
    """Combine the files of datasets, each named by its directory or its `data.yaml`. The first to set a key wins."""
    merge = {}
    attachments = {}
    for dataset_path in dataset_paths:
        path = (dataset_path if dataset_path.is_dir() else dataset_path.parent) / INFERENCE_FILE
        if path.is_file() and "attachments" in (record := read_json(path)):
            check_format_version(record, FORMAT_VERSION, path)
            data = parse_settings(InferenceData, record, str(path))
            merge = data.merge | merge
            attachments = data.attachments | attachments
    return InferenceData(merge=merge, attachments=attachments)

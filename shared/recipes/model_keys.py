"""Keys that several commands share for running a model."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from ..learning.settings import Device
from ..runtime.settings import NameOrPath, UnitInterval, UserPath

Weights = Annotated[UserPath, Field(description="A trained model, as a .pt or .onnx file.")]
DeviceKey = Annotated[Device, Field(description="`cpu`, `mps` or a GPU's index. By default a GPU if there is one.")]
MinScore = Annotated[UnitInterval, Field(description="The lowest confidence of a detection that is kept.")]
DarkenFractions = Annotated[
    list[UnitInterval],
    Field(max_length=20, description="Also score with each of these fractions taken off every pixel: [0.2,0.4]."),
]
RefineModel = Annotated[
    NameOrPath | None,
    Field(description="`sam`, to have SAM 2.1 draw a mask in each box; or another SAM 2's name or directory."),
]
DatasetPaths = Annotated[list[UserPath], BeforeValidator(lambda paths: paths if isinstance(paths, list) else [paths])]

"""Terminal prompts for handing over tubes and for placing and filling racks."""

from pathlib import Path

from rich.table import Table
from rich.text import Text

from ...shared.cell.board import BOARD_NAME
from ...shared.runtime.progress import console
from ...shared.tubes.pattern import RackPattern
from ..terminal_operator import TerminalOperator


class RackTerminalOperator(TerminalOperator):
    """A `TerminalOperator` that is also a `RackOperator`."""

    def place_rack(self) -> None:
        self._request_task("Stand the empty rack near the middle of the work area.")

    def fill_rack(self, pattern: RackPattern, sheet: Path) -> None:
        table = Table(show_header=False, show_lines=True)
        for hole_indices in pattern.to_grid():
            class_names = [None if index is None else pattern.names[index] for index in hole_indices]
            table.add_row(*(Text(class_name or "", overflow="fold") for class_name in class_names))
        console.print(table)
        self._request_task(f"Fill the rack like this ({sheet.as_uri()} prints), and stand it in the work area.")

    def bring_rack(self, pattern: RackPattern) -> None:
        self._request_task("Stand the rack of tubes near the middle of the work area.")

    def _describe_grip(self, arm: str, name: str) -> str:
        if name == BOARD_NAME:
            return super()._describe_grip(arm, name)
        rise_mm = self._setup.robot.cap_rise_mm
        return f"a {name} tube between the {arm} fingers, upright, its cap's rim {rise_mm:g} mm above their middle"

"""Our own robot description and network layouts."""

from pathlib import Path

ASSETS = Path(__file__).parent

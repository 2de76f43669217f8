"""Where things are."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
INSTALLED = REPOSITORY / "target/hosts"
LOGS = INSTALLED / "logs"
MCPCAST = Path(os.environ["MCPCAST_BINARY"])

"""Reads each host's set-up from the manual, so that what it tells people is what is tested."""

import re

from paths import REPOSITORY

PAGE = REPOSITORY / "docs/agents.md"
CODE_BLOCK = re.compile(r"^```\w+\n(.*?)^```", re.MULTILINE | re.DOTALL)


def setups(host_name: str) -> dict[str, str]:
    """Returns the code under a host's heading by transport: HTTP, then stdio if there is more."""
    heading = host_name.partition(",")[0]
    section = PAGE.read_text().split(f"\n### {heading}\n")[1].split("\n##")[0]
    return dict(zip(["http", "stdio"], CODE_BLOCK.findall(section), strict=False))

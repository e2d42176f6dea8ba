"""What test/releases records."""

import re

from support.process import ROOT

RELEASES = ROOT / "test/releases"
CURRENT: str = re.findall(r"default_version = '(.+)'", (ROOT / "scd2.control").read_text())[0]
RELEASED = [line.split()[0] for line in (RELEASES / "COMMITS").read_text().splitlines()]
EARLIER = [version for version in RELEASED if version != CURRENT]

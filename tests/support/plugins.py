"""The source of a plug-in of each kind. Those that docs/extending.md shows are read from it."""

import re

from tests.support.imports import ROOT

DOCUMENTED = dict(
    re.findall(r"```python\n# plugins/(\w+)\.py\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)
)

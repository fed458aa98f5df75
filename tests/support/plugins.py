"""The example plug-ins of docs/extending.md, so that tests run the very code that users are shown."""

import re

from tests.support.imports import ROOT

_MANUAL = (ROOT / "docs/extending.md").read_text()
# The source of each example, by its module's name. An example begins with a line such as `# plugins/deep.py`.
DOCUMENTED = dict(re.findall(r"```python\n# plugins/(\w+)\.py\n(.*?)```", _MANUAL, re.S))

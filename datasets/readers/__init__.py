"""Graph formats. A format is one file here that adds a `Reader` to `READERS`, and returns a `RawGraph`.

The readers are asked in the order of their files' names, and the first that accepts a source reads it.
"""

from nodebench.registry import import_modules

import_modules(__name__)

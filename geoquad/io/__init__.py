"""Files, in and out. Every verb reads and writes through this layer.

A reader turns a file into a `Dataset`, and a writer turns a `Dataset` into a file. Conversion
goes from one to the other without a DataFrame between them, since a DataFrame retypes values.
Each format's module is imported when a file first needs it.
"""

from geoquad.io.api import convert, read, write
from geoquad.io.files.atomic import atomic_file

__all__ = ["atomic_file", "convert", "read", "write"]

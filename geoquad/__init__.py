"""What overlaps what, where, and by how much.

The names in `__init__.pyi` are the public interface. The modules behind them are not, and are
imported on first use, so that `import geoquad` and `geoquad --help` are instant.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

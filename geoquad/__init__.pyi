# The public names. `__init__.py` reads this list too.
from . import tiled as tiled
from .analysis.apportion import apportion as apportion
from .analysis.buffer import buffer as buffer
from .analysis.check import check as check
from .analysis.clip import clip as clip
from .analysis.compare import compare as compare
from .analysis.coverage import coverage as coverage
from .analysis.dissolve import dissolve as dissolve
from .analysis.encounters import encounters as encounters
from .analysis.flatten import flatten as flatten
from .analysis.match import match as match
from .analysis.near import near as near
from .analysis.overlaps import overlaps as overlaps
from .analysis.overlay import overlay as overlay
from .analysis.resolve import resolve as resolve
from .analysis.sjoin import sjoin as sjoin
from .analysis.sjoin_nearest import sjoin_nearest as sjoin_nearest
from .analysis.summarize import summarize as summarize
from .collision.world import World as World
from .errors import CRSError as CRSError
from .errors import GeometryError as GeometryError
from .errors import GeoquadError as GeoquadError
from .errors import GeoquadWarning as GeoquadWarning
from .errors import MissingExtraError as MissingExtraError
from .errors import OptionError as OptionError
from .errors import ReadError as ReadError
from .errors import TooLargeError as TooLargeError
from .errors import WriteError as WriteError
from .index.quadtree import QuadTree as QuadTree
from .io import convert as convert
from .io import read as read
from .io import write as write
from .viz.explore import explore as explore
from .viz.plot import plot as plot
from .viz.report.page import report as report

__version__: str

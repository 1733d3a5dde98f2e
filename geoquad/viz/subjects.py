"""What each question's table is about: all that a picture needs to know of it."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Total:
    """A number in a headline. A report works it out again for the rows that pass its filters."""

    # "ground" is a sum over rows that may lie on each other. The last three count rows by `value`,
    # and "any" is left out where there are none.
    how: Literal["sum", "ground", "min", "max", "is", "is not", "any"]
    column: str | None  # None for the first of the subject's `sizes` that is not all zero
    template: str  # with {} for the number
    value: str = ""
    without: tuple[str, ...] = ()  # the subject's `categories` whose rows it leaves out


IN_ALL, GROUND_IN_ALL = Total("sum", None, "{} in all"), Total("ground", None, "{} in all")
# Several features may have lost the same ground.
MOST_REMOVED = Total("max", "removed_area", "up to {} removed from one")


@dataclass(frozen=True)
class Subject:
    """How one question's table is drawn and described.

    The unit of each column that is named here is told by its last word: see `formatting.UNITS`.
    """

    question: str
    title: str
    noun: str  # for one row
    asked: str = ""  # a sentence, with {left} and {right} for the sources
    colour: Hashable = None  # the column to colour by
    sizes: tuple[str, ...] = ()  # the columns that say how large a row is, the best first
    others: tuple[str, ...] = ()  # further columns that it always has
    optional: tuple[str, ...] = ()  # and those that it may have
    totals: tuple[Total, ...] = ()
    # For each option that is set, a sentence with {} for its value. `name=value` is one value.
    options: Mapping[str, str] = field(default_factory=dict)
    terms: Mapping[str, str] = field(default_factory=dict)  # for its columns and its categories
    categories: tuple[str, ...] = ()  # of the column `colour`, in the order of `colours.STRONG`
    quiet: str | int | None = None  # the value of `colour` that means that nothing was found
    roles: tuple[str, str] = ("the left layer", "the right layer")  # for sources with no name
    sides: tuple[str, str] = ("left", "right")  # what readers call a row's two features
    tiles: bool = False  # its rows cover the ground, and are not things found on it
    marks: bool = True  # a row that is too small to see is worth a dot
    over: int | None = None  # the source whose outlines go over the rows, which would hide it
    by_class: bool = False  # with the option `by`, a zone has a row for each class of the right
    tracks: bool = False  # the left source is samples of moving objects

    @property
    def columns(self) -> set[Hashable]:
        return {self.colour, *self.sizes, *self.others} - {None}


IOU = "Intersection over union: what the two share, divided by what they cover together, 0 to 1."
MINIMUMS = {"min_area": "Areas under {} are left out.", "min_width": "Nothing narrower than {}."}
THRESHOLDS = {
    "min_area": "A piece under {} does not count.",
    "min_share": "A piece under {} of its feature does not count.",
}
ROWS = "by the id that was chosen, or else by row number, counted from 0."
JOINED = {
    f"index_{x}": f"The {x} feature's row, counted from 0 in a file." for x in ("left", "right")
}
RULES = {
    "priority=border": "An overlap goes to the feature that has most of its border.",
    "priority=first": "The earlier row wins.",
    "priority=larger": "The larger feature wins.",
    "priority=smaller": "The smaller feature wins.",
    "priority": "The highest {} wins.",
}
CLEANING = {
    "gap_width": "A gap narrower than {} is shared, each place to the nearest feature.",
    "min_area": "A detached part under {} joins its neighbour.",
    **RULES,
}
MAX_GAP = {
    "max_gap": "Samples more than {} apart are not joined.",
    "max_speed": "Nothing is taken to move faster than {} m/s.",
}
ALONGSIDE = {"tolerance": "Lines overlap where they run within {} of each other."}
ZONES = "the zones", "the cover"


def _coverage(size: str) -> Subject:
    return Subject(
        "coverage",
        "Coverage",
        "zone",
        "How much of each feature of {left} is covered by {right}.",
        "covered_share",
        (size,),
        optional=("covered_area", "covered_length"),
        totals=(Total("ground", None, "{} covered"),),
        options={
            "by": "The cover's classes are by {}.",
            "covers": "The covers are {}.",
            **ALONGSIDE,
        },
        terms={
            "covered_share": "The part of the zone that is covered, from 0 (none) to 1 (all).",
            size: "How much of the zone is covered, by however many features.",
        },
        quiet=0,
        roles=ZONES,
        tiles=True,
        marks=False,
        over=1,
        by_class=True,
    )


def _features(question: str, title: str, asked: str, **more: Any) -> Subject:
    """For a question whose rows are features, with no columns of its own."""
    return Subject(question, title, "feature", asked, tiles=True, marks=False, **more)


SUBJECTS = (
    _coverage("covered_area"),
    _coverage("covered_length"),
    Subject(
        "overlaps",
        "Overlaps",
        "overlap",
        "Where features of {left} overlap those of {right}.",
        "relation",
        ("overlap_area", "overlap_length"),
        ("left_id",),
        ("left_share", "right_share", "iou"),
        (GROUND_IN_ALL,),
        {
            **MINIMUMS,
            **ALONGSIDE,
            "touching": "Features that only touch count too.",
            "keep=largest": "Each left feature has only its largest overlap.",
        },
        {
            "partial": "Each has a part outside the other.",
            "contains": "The left feature covers all of the right one.",
            "within": "The left feature lies wholly in the right one.",
            "equal": "The two cover the same ground.",
            "touches": "They meet only at their borders.",
            "left_share": "The part of the left feature that is in the overlap, from 0 to 1.",
            "right_share": "The same, for the right feature.",
            "iou": IOU,
        },
        ("partial", "contains", "within", "equal", "touches"),
    ),
    Subject(
        "summarize",
        "Features in each zone",
        "zone",
        "What each feature of {left} holds of {right}.",
        "feature_count",
        others=("feature_length", "feature_area"),
        totals=(Total("sum", "feature_count", "features counted: {}"),),
        options={"by": "Counted by {}.", **THRESHOLDS},
        terms={
            "feature_count": "The features in the zone. One that spans zones counts in each.",
            "feature_length": "The length of the lines inside the zone.",
            "feature_area": "The area of the polygons inside the zone.",
        },
        quiet=0,
        roles=("the zones", "the features"),
        tiles=True,
        marks=False,
        over=1,
        by_class=True,
    ),
    Subject(
        "compare",
        "Changes",
        "row",
        "What changed from {left} to {right}.",
        "change",
        others=("left_id", "group", "overlap_area", "iou"),
        optional=("overlap_length",),
        totals=(Total("is not", "change", "{} with a change", "unchanged"),),
        options={"tolerance": "A difference narrower than {} does not count."},
        terms={
            "unchanged": "The same shape in both.",
            "reshaped": "One old feature became one new one, of another shape.",
            "split": "One old feature became several.",
            "merged": "Several old features became one.",
            "regrouped": "Several old features became several new ones.",
            "added": "Only in the new layer.",
            "removed": "Only in the old layer.",
            "group": "Rows with the same number belong to one change.",
            "iou": IOU,
        },
        categories=("removed", "split", "reshaped", "merged", "added", "regrouped", "unchanged"),
        quiet="unchanged",
        roles=("the old layer", "the new layer"),
        sides=("old", "new"),
        tiles=True,
    ),
    Subject(
        "match",
        "Matches",
        "row",
        "Which features of {left} have a counterpart in {right}, one to one.",
        "status",
        others=("left_id", "iou"),
        totals=(Total("is", "status", "{} matched", "matched"),),
        options={
            "min_iou": "A match needs an IoU over {}.",
            "on": "The two must be equal in {}.",
            "score": "The highest {} chooses first.",
        },
        terms={
            "matched": "A left feature and a right one that cover much the same ground.",
            "missed": "A left feature with no counterpart.",
            "extra": "A right feature with no counterpart.",
            "iou": IOU,
        },
        categories=("missed", "extra", "matched"),
        quiet="matched",
        tiles=True,
    ),
    Subject(
        "check",
        "Faults",
        "fault",
        "Where {left} fails to cover the ground exactly once.",
        "problem",
        ("area",),
        ("left_id", "width"),
        totals=(GROUND_IN_ALL,),
        options={
            "sliver_width": "An overlap narrower than {} is a sliver.",
            "gaps=0": "Gaps were not looked for.",
            **MINIMUMS,
        },
        terms={
            "duplicate": "Two features cover the same ground.",
            "nested": "One feature lies wholly inside another.",
            "overlap": "Two features share some ground.",
            "sliver": "A thin overlap, as where one border was drawn twice.",
            "gap": "Ground that features enclose and none covers. The two with most of its border "
            "are named.",
            "invalid": "A shape that is drawn wrongly, as when its outline crosses itself.",
            "empty": "A feature with no shape.",
            "width": "Twice the area over the perimeter: the breadth of a thin strip.",
        },
        categories=("overlap", "gap", "sliver", "nested", "duplicate", "invalid", "empty"),
    ),
    Subject(
        "encounters",
        "Encounters",
        "encounter",
        "When two of the moving objects in {left} came close to each other.",
        "min_distance",
        ("min_distance",),
        ("left_id",),
        totals=(Total("min", "min_distance", "the closest at {}"),),
        options={
            "distance": "Close is within {}.",
            **MAX_GAP,
        },
        terms={
            "start": "When the two came within the distance. They left it at the end.",
            "min_distance": "How near they came, at closest_time. Between its samples, an object "
            "is taken to move straight and steadily.",
        },
        tracks=True,
    ),
    Subject(
        "visits",
        "Visits",
        "visit",
        "When the objects tracked in {left} were in {right}.",
        "duration",
        ("duration",),
        ("left_id",),
        totals=(IN_ALL,),
        options=MAX_GAP,
        terms={
            "start": "When the object came in, or its first sample if it was inside already. "
            "Between its samples, it is taken to move straight and steadily.",
            "duration": "The time from start to end; 0 for a touch, or the crossing of a line.",
        },
        roles=("the samples", "the zones"),
        tracks=True,
    ),
    Subject(
        "tracks",
        "Tracks",
        "track",
        "The ways that the objects in {left} went.",
        "track_length",
        ("track_length",),
        ("duration",),
        totals=(IN_ALL,),
        options=MAX_GAP,
        terms={"track_length": "The way travelled, straight from each sample to the next."},
        tracks=True,
    ),
    Subject(
        "near",
        "Near pairs",
        "pair",
        "Which features of {left} are near those of {right}.",
        "distance",
        ("distance",),
        ("left_id",),
        options={"distance": "Near is within {}.", "k": "Each has only its nearest {}."},
        terms={"distance": "The shortest way between the two, drawn as a line; 0 if they meet."},
    ),
    Subject(
        "along",
        "Along the routes",
        "passage",
        "Where {left} pass through or by {right}, in order.",
        "from_distance",
        others=("left_id", "to_distance"),
        options={"distance": "A point counts within {}."},
        terms={
            "from_distance": "How far along the route the stretch begins, or the place is.",
            "to_distance": "How far along it the stretch ends.",
        },
        roles=("the routes", "the features"),
    ),
    Subject(
        "flatten",
        "Depth of overlap",
        "piece",
        "How many features of {left} cover each piece of ground.",
        "count",
        ("area",),
        ("ids",),
        totals=(IN_ALL,),
        options=MINIMUMS,
        terms={"count": "How many features cover the piece.", "ids": f"Which they are: {ROWS}"},
        quiet=1,
        tiles=True,
    ),
    Subject(
        "resolve",
        "Overlaps resolved",
        "feature",
        "The features of {left}, with each overlap given to one of them.",
        "removed_area",
        ("removed_area",),
        totals=(MOST_REMOVED,),
        options=RULES,
        terms={"removed_area": "The ground that the feature lost to others."},
        quiet=0,
        tiles=True,
    ),
    Subject(
        "clean",
        "Cleaned",
        "feature",
        "The features of {left}, with no overlaps and no narrow gaps.",
        "added_area",
        ("added_area", "removed_area"),
        totals=(Total("sum", "added_area", "{} added"), MOST_REMOVED),
        options=CLEANING,
        terms={
            "added_area": "The ground that the feature gained, from gaps or from others.",
            "removed_area": "The ground that it lost.",
        },
        quiet=0,
        tiles=True,
    ),
    Subject(
        "transfers",
        "Ground that changed hands",
        "piece",
        "Where cleaning {left} gave ground to a feature, and whose it was.",
        "transfer",
        ("area",),
        ("left_id",),
        totals=(
            Total("sum", None, "{} changed hands", without=("emptied", "gap left")),
            Total("any", "transfer", "features emptied: {}", "emptied"),
            Total("any", "transfer", "gaps left: {}", "gap left"),
        ),
        options=CLEANING,
        terms={
            "overlap": "Two features held it. One lost it to the other.",
            "gap": "No feature held it. The nearest got it.",
            "moved": "One feature held it and another got it: a small part, or a border that moved "
            "by a hair.",
            "emptied": "A feature that lost all its ground, as it was. Other rows say who got it.",
            "gap left": "Enclosed ground that no feature holds, too wide to be shared out.",
        },
        categories=("overlap", "gap", "moved", "emptied", "gap left"),
        sides=("from", "to"),
    ),
    _features(
        "apportion",
        "Apportioned values",
        "The values of {left}, shared out among the features of {right}.",
        options={
            "extensive": "Split as counts: {}.",
            "intensive": "Averaged as rates: {}.",
            **THRESHOLDS,
        },
        roles=("the source", "the target"),
    ),
    _features(
        "overlay",
        "Overlay",
        "The features of {left} and {right}, cut by each other.",
        options={
            "how=intersection": "What is in both is kept.",
            "how=union": "What is in either is kept.",
            "how=identity": "What is in the left is kept.",
            "how=difference": "What is only in the left is kept.",
            "how=symmetric_difference": "What is in just one is kept.",
        },
    ),
    _features(
        "sjoin",
        "Spatial join",
        "The features of {left}, joined by their places to those of {right}.",
        options={
            "predicate": "The test is “{}”.",
            "how=left": "Left features with no partner are kept.",
            "how=right": "The rows are the right features, with a partner or not.",
            "largest": "Each has only its largest overlap.",
        },
        terms=JOINED,
    ),
    _features(
        "sjoin_nearest",
        "Joined to the nearest",
        "The features of {left}, each joined to the nearest of {right}.",
        options={"distance_col": "The column {} says how far that is."},
        terms=JOINED,
    ),
    _features(
        "clip",
        "Clip",
        "The parts of {left} that lie in {right}.",
        roles=("the layer", "the mask"),
    ),
    _features(
        "dissolve",
        "Dissolve",
        "The features of {left}, merged.",
        options={
            "by": "Those with the same {} become one.",
            "connected": "Only those that overlap or share a border become one.",
        },
    ),
    _features(
        "buffer",
        "Buffer",
        "The features of {left}, each grown by a distance.",
        options={"distance": "The distance is {}."},
        over=0,
    ),
)
UNKNOWN = _features("", "Features", "")

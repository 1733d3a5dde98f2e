"""How far an input may go. Each limit is well above real use, and is listed in docs/formats.md."""

from geoquad.errors import ReadError

JSON_DEPTH = 200  # levels in one property or foreign member; orjson writes 254 at most
COLLECTION_DEPTH = 30  # geometry collections inside one another; GDAL stops at 32
FREE_EXPANSION = 256 * 2**20  # bytes that any archive may expand to
EXPANSION_RATIO = 250  # GeoJSON packs about 5 to 1, a padded .dbf 100 to 1, zeros 1,000 to 1
ARCHIVE_MEMBERS = 50_000  # a File Geodatabase has about six files to a layer
SPARSE_CELLS = 200_000_000  # cells of a table that is over 99% empty; each takes 8 bytes
SPARSE_SHEET_CELLS = 30_000_000  # and of such a sheet, where each takes 32
ARC_REUSE = 50  # times that a topology may use its arcs, on average; a border is used twice
FREE_POSITIONS = 2_000_000  # positions that any topology may expand to


def check_expansion(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_EXPANSION, EXPANSION_RATIO * packed):
        raise ReadError(
            f"it expands to over {FREE_EXPANSION >> 20} MiB and over {EXPANSION_RATIO} times its "
            "size, which is past the limit. If you trust it, unpack it yourself"
        )


def too_deep() -> ReadError:
    return ReadError(f"it is nested past the limit of {JSON_DEPTH} levels. Flatten its values")


def collections_too_deep() -> ReadError:
    return ReadError(
        f"geometry collections are nested past the limit of {COLLECTION_DEPTH} levels. Flatten them"
    )

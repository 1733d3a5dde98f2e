"""The marks by which a service says that its answer holds only some of the features."""

from collections.abc import Mapping

from geoquad.errors import ReadError
from geoquad.io.dataset import Request

ARCGIS = "exceededTransferLimit"


def check_whole(members: Mapping[str, object], count: int, request: Request) -> None:
    """`members` are those of a collection in JSON or GML, which has `count` features."""
    if not (mark := _mark(members, count)):
        return
    by = "resultOffset" if mark == ARCGIS else "startIndex or its next link"
    fault = f"its {mark} marks a partial download. Ask the service for the rest, by {by}"
    if request.for_analysis:
        raise ReadError(
            f"{fault}, and merge the pages: geoquad convert pages/ all.gpkg. To use this part "
            "alone, convert it to .gpkg likewise, or in Python pass geoquad.read(path)"
        )
    request.warn(fault)


def _mark(members: Mapping[str, object], count: int) -> str | None:
    for holder in members, members.get("properties"):
        if isinstance(holder, dict) and holder.get(ARCGIS) is True:
            return ARCGIS
    # WFS and OGC API. A file that was filtered or merged since may have kept both numbers.
    matched, returned = (str(members.get(key)) for key in ("numberMatched", "numberReturned"))
    if matched.isdecimal() and returned.isdecimal():
        return "numberMatched" if int(matched) > max(int(returned), count) else None
    links = links if isinstance(links := members.get("links"), list) else []
    goes_on = any(isinstance(each, dict) and each.get("rel") == "next" for each in links)
    return "next link" if goes_on and count and matched != str(count) else None

// The view, kept after the # of the page's address, so that it outlives a reload and can be sent on.

function writeAddress(view) {
  const set = Object.entries(view).filter(([, value]) => value !== null && value.length !== 0);
  const hash = new URLSearchParams(set.map(([name, value]) => [name, JSON.stringify(value)])).toString();
  try {
    history.replaceState(null, "", `#${hash}`);
  } catch {
    // A preview in a mail program may forbid it. The page works without.
  }
}

// An address can be edited or cut short: a part that is not as it was written is ignored.
function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const part = (name, isSound, otherwise) => {
    try {
      const value = JSON.parse(parts.get(name));
      return isSound(value) ? value : otherwise;
    } catch {
      return otherwise;
    }
  };
  const isText = (value) => typeof value === "string";
  return {
    search: part("search", isText, ""),
    filters: part("filters", (all) => all.every((one) => one.every(isText)), []),
    sort: part("sort", ([key, direction]) => isText(key) && Math.abs(direction) === 1, []),
    row: part("row", Number.isInteger, null),
    map: part("map", (place) => place.length === 3 && place.every(Number.isFinite), null),
  };
}

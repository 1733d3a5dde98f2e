// Making elements. Text from the data is only ever set as textContent or as a value.

const byId = (id) => document.getElementById(id);

function element(parent, tag, text = "", properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }, properties));
}

// A line of a key. The swatch is a patch, a line or a dot, by `kind`.
function keyLine(parent, tag, [fill, edge], kind, text) {
  const line = element(parent, tag);
  const swatch = element(line, "i", "", { className: `swatch ${["point", "line", "area"][kind]}` });
  Object.assign(swatch.style, { background: fill, borderColor: edge });
  element(line, "span", text);
}

function definitions(list, pairs) {
  for (const [term, meaning] of pairs) {
    element(list, "dt", term);
    element(list, "dd", meaning, { dir: "auto" });
  }
}

// `action`, once calls have paused, or at once if one says so.
function debounced(action, milliseconds = 150) {
  let timer;
  return (now = false) => {
    clearTimeout(timer);
    if (now) action();
    else timer = setTimeout(action, milliseconds);
  };
}

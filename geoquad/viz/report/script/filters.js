// The search box and the filters over the table.

const MOST_CLASSES = 300; // a column with more values gets a field to type in, and not a list

class Filters {
  constructor({ columns, mainColumn }, onChange) {
    Object.assign(this, { columns, mainColumn, onChange, chips: [] });
    this.typed = debounced(onChange);
    columns.forEach((column, k) => element(byId("add"), "option", column.name, { value: k }));
    byId("search").oninput = () => this.typed();
    document.querySelector("nav").onkeydown = ({ key, target }) => {
      if (key === "Enter" && target.tagName === "INPUT") this.typed(true);
    };
    this.offer(byId("add"));
    byId("clear").onclick = () => {
      this.restore("", []);
      onChange();
    };
  }

  // A closed list reports a change at each key that moves along it, so there Enter chooses.
  offer(list) {
    let isKey = false;
    const add = () => {
      const column = this.columns[list.value];
      list.value = "";
      this.add(column, []).inputs[0].focus();
      this.onChange();
    };
    list.onkeydown = list.onkeypress = (event) => {
      isKey = true;
      setTimeout(() => (isKey = false));
      if (event.key !== "Enter" || !list.value) return;
      event.preventDefault();
      add();
    };
    list.onchange = () => {
      if (list.value && !isKey) add();
    };
    list.onblur = list.onpointerdown = () => (list.value = "");
  }

  // What the address keeps: the search, and for each filter its column and what is in its fields.
  get state() {
    const kept = this.chips.map(({ column, inputs }) => [column.key, ...inputs.map(({ value }) => value)]);
    return [byId("search").value, kept];
  }

  restore(query, kept) {
    byId("search").value = query;
    byId("filters").replaceChildren();
    this.chips = [];
    for (const [key, ...values] of kept) {
      const column = this.columns.find((each) => each.key === key);
      if (column) this.add(column, values);
    }
  }

  add(column, values) {
    const box = element(byId("filters"), "div", "", { className: "filter" });
    element(box, "span", column.name);
    const chip = { column, inputs: this.fields(box, column) };
    chip.inputs.forEach((input, k) => (input.value = values[k] ?? ""));
    element(box, "button", "×", { ariaLabel: `Remove the filter on ${column.name}` }).onclick = () => {
      this.chips = this.chips.filter((other) => other !== chip);
      box.remove();
      this.onChange();
    };
    this.chips.push(chip);
    return chip;
  }

  // Two fields for a range, a list for classes, or one field for text.
  fields(box, column) {
    const field = (placeholder) => element(box, "input", "", {
      placeholder, ariaLabel: `${column.name} ${placeholder}`, oninput: () => this.typed(),
      className: column.kind === "time" ? "wide" : "",
    });
    if (isOrdered(column)) return [field("from"), field("to")];
    const classes = new Map();
    column.texts.forEach((cell, row) => {
      if (!classes.has(cell)) classes.set(cell, { label: cell === null ? "(no value)" : inFull(column, row) || "(blank)", count: 0 });
      classes.get(cell).count++;
    });
    if (classes.size > MOST_CLASSES) return [field("contains")];
    const list = element(box, "select", "", { ariaLabel: column.name, onchange: this.onChange });
    element(list, "option", "any", { value: "" });
    for (const [cell, { label, count }] of [...classes].sort((a, b) => COLLATE(a[1].label, b[1].label)))
      element(list, "option", `${label.slice(0, 80)} (${grouped(count)})`, { value: JSON.stringify(cell) });
    return [list];
  }

  // Those of `rows` that pass. Classes picked from one column are alternatives.
  apply(rows) {
    const query = byId("search").value.trim(), faults = [], picked = new Map();
    let asked = query ? search(query, this.columns, this.mainColumn) : {};
    const tests = [];
    for (const { column, inputs } of this.chips) {
      const [first] = inputs;
      if (isOrdered(column)) tests.push(...this.range(column, inputs, faults));
      else if (first.tagName === "INPUT" && first.value.trim()) tests.push(containing([column], first.value.trim()));
      else if (first.tagName === "SELECT" && first.value)
        picked.set(column, [...(picked.get(column) ?? []), JSON.parse(first.value)]);
    }
    for (const [{ texts }, cells] of picked) tests.push((row) => cells.includes(texts[row]));
    let found = asked.test ? rows.filter(asked.test) : rows;
    if (asked.otherwise && !found.length) found = rows.filter((asked = asked.otherwise).test);
    if (asked.ifNone && !found.length) faults.push(asked.ifNone);
    byId("hint").textContent = faults.join(" ") || (asked.hint ?? "");
    byId("hint").className = faults.length ? "fault" : "";
    byId("clear").hidden = !query && !this.chips.length;
    return found.filter((row) => tests.every((test) => test(row)));
  }

  range(column, inputs, faults) {
    return inputs.flatMap((input, k) => {
      const text = input.value.trim(), { value, fault } = text ? limitOf(text, column) : {};
      input.ariaInvalid = Boolean(fault);
      if (fault) faults.push(`${fault} That limit is not used.`);
      else if (percentHint(column, text)) faults.push(`${column.name} ${percentHint(column, text)}`);
      return value === undefined ? [] : [comparing(column, [">=", "<="][k], value)];
    });
  }
}

// Ties the filters, the map, the table and the summary to one set of rows.

class Report {
  constructor(data) {
    Object.assign(this, { data, sort: null, chosen: null, order: [...data.codes.keys()] });
    this.summary = new Summary(data);
    this.filters = new Filters(data, () => this.refresh());
    this.table = new Table(data, (column, direction) => {
      this.sortBy(column, direction);
      this.refresh();
    }, (row) => this.visit(row));
    this.chart = new Chart(data, (row) => row !== undefined && this.visit(row), () => {
      this.summary.setLayers(this.chart.shown);
      this.remember();
    });
    this.home = this.chart.place.join();
    byId("whole").onclick = () => { this.choose(null); this.chart.show(data.box); };
    const remote = this.chart.remoteRows().length;
    Object.assign(byId("remote"), { hidden: !remote, textContent: `+ ${counted(remote, "remote row")}` });
    byId("remote").onclick = () => { this.choose(null); this.chart.showRows(this.order); };
    byId("fit").onclick = () => { this.choose(null); this.chart.showRows(); };
    byId("csv").onclick = () => save(asCsv(data, this.rows), "csv", "text/csv");
    byId("geojson").onclick = async () => save(await asGeoJson(data, this.rows), "geojson", "application/geo+json");
    byId("geojson").hidden = !data.whole;
    for (const tab of byId("tabs").children) tab.onclick = () => this.openPanel(tab.dataset.panel);
    document.onkeydown = ({ key }) => { if (key === "Escape") this.choose(null); };
    window.onbeforeprint = () => preparePrint(data, this.rows, this.chart.map.getSize());
    window.onafterprint = () => byId("printed").replaceChildren();
    window.onhashchange = () => this.restore();
    this.openPanel("rows");
    this.restore();
  }

  sortBy(column, direction) {
    const rows = [...this.data.codes.keys()];
    this.sort = column ? { column, direction } : null;
    this.order = column ? sorted(rows, column, direction) : rows;
  }

  refresh() {
    const rows = (this.rows = this.filters.apply(this.order));
    if (!rows.includes(this.chosen)) this.choose(null);
    this.table.setRows(rows, this.sort);
    this.summary.setRows(rows);
    this.chart.setRows(rows);
    byId("fit").hidden = !rows.length || rows.length === this.order.length;
    byId("csv").disabled = byId("geojson").disabled = !rows.length;
  }

  choose(row) {
    this.chosen = this.chart.chosen = row;
    byId("tabs").lastElementChild.disabled = row === null;
    if (document.body.dataset.panel === (row === null ? "details" : "summary")) this.openPanel("rows");
    showDetails(this.chart, row, () => this.choose(null));
    this.table.choose(row);
    this.chart.redraw();
  }

  visit(row) {
    this.choose(row);
    this.chart.showRow(row);
  }

  // On a phone, which of them is under the map.
  openPanel(name) {
    document.body.dataset.panel = name;
    for (const tab of byId("tabs").children) tab.ariaPressed = tab.dataset.panel === name;
    if (name === "rows" && this.chosen !== null) this.table.choose(this.chosen);
  }

  remember() {
    const [search, filters] = this.filters.state, { sort, chart: { place } } = this;
    const map = place.join() === this.home ? null : place.map((x) => +x.toPrecision(12));
    writeAddress({ search, filters, sort: sort && [sort.column.key, sort.direction], row: this.chosen, map });
  }

  restore() {
    const { search, filters, sort: [key, direction], row, map } = readAddress();
    this.filters.restore(search, filters);
    this.sortBy(this.data.columns.find((column) => column.key === key), direction);
    this.refresh();
    this.choose(this.rows.includes(row) ? row : null);
    if (map) this.chart.place = map;
    else this.chart.show(this.data.box);
  }
}

unpack(JSON.parse(byId("data").textContent)).then((data) => {
  window.report = new Report(data);
}).catch((error) => {
  byId("count").textContent = `This browser cannot show the map and the table: ${error.message}`;
  throw error;
});

"use strict";
// Text from the model is only ever set as textContent.
const report = JSON.parse(document.getElementById("data").textContent);
const layers = report.layers;
const byIndex = new Map(layers.map((layer) => [layer.index, layer]));
const byId = (id) => document.getElementById(id);
const WIDTH = 1200;
const STATUS = {
  target: "on the target",
  rewritten: "rewritten",
  refused: "refused, so on the CPU",
  cpu: "on the CPU",
  blocked: "blocked",
  wrong: "wrong",
  plain: "no finding",
};

function add(parent, tag, attributes = {}, text = "") {
  const isDrawn = tag === "svg" || parent instanceof SVGElement;
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// Gives each layer a step along the flow, and a lane. A layer with no producers goes just before its first user.
function arrange() {
  for (const layer of layers) {
    layer.feeders = layer.reads.map((index) => byIndex.get(index)).filter(Boolean);
    layer.step = layer.feeders.reduce((step, feeder) => Math.max(step, feeder.step + 1), 0);
  }
  for (const layer of [...layers].reverse()) {
    if (!layer.feeders.length && layer.due !== undefined) layer.step = layer.due - 1;
    for (const feeder of layer.feeders) feeder.due = Math.min(feeder.due ?? Infinity, layer.step);
  }
  const taken = [];
  for (const layer of layers) {
    const lanes = (taken[layer.step] ??= new Set());
    const main = layer.feeders.find((feeder) => feeder.feeders.length) ?? layer.feeders[0];
    layer.lane = main && main.lane < 6 && !lanes.has(main.lane) ? main.lane : 0;
    while (lanes.has(layer.lane)) layer.lane++;
    lanes.add(layer.lane);
  }
  return taken.length;
}

// The flow runs left to right and wraps like text, so that thousands of layers fit on a screen or two.
function drawGraph() {
  const steps = arrange();
  const [perRow, height] = steps <= 60 ? [12, 22] : steps <= 400 ? [50, 12] : [100, 7];
  const cell = WIDTH / perRow;
  const width = cell * (perRow === 12 ? 0.86 : 0.66);
  const pitch = height * 1.35;
  const lanes = new Array(Math.ceil(steps / perRow)).fill(0);
  for (const layer of layers) {
    layer.row = Math.floor(layer.step / perRow);
    lanes[layer.row] = Math.max(lanes[layer.row], layer.lane + 1);
  }
  let bottom = 0;
  const tops = lanes.map((count) => (bottom += count * pitch + 16) - count * pitch);
  for (const layer of layers) {
    layer.x = (layer.step % perRow) * cell + (cell - width) / 2;
    layer.y = tops[layer.row] + layer.lane * pitch;
  }

  let edges = "";
  for (const to of layers) {
    for (const from of to.feeders) {
      const [x1, y1, x2, y2] = [from.x + width, from.y + height / 2, to.x, to.y + height / 2];
      const lift = to.step - from.step > 1 && y1 === y2 ? height * 1.4 : 0;
      edges +=
        from.row === to.row
          ? `M${x1} ${y1}C${x1 + cell / 4} ${y1 - lift} ${x2 - cell / 4} ${y2 - lift} ${x2} ${y2}`
          : `M${x1} ${y1}h${cell / 6}M${x2} ${y2}h${-cell / 6}`;
    }
  }
  const svg = add(byId("graph"), "svg", { viewBox: `0 0 ${WIDTH} ${bottom + 4}`, role: "img" });
  add(svg, "path", { d: edges, class: "edges" });
  for (const layer of layers) {
    layer.box = add(svg, "g", { class: `box ${layer.status}` });
    add(layer.box, "title", {}, [`${layer.op} ${layer.node}`, layer.types, layer.detail].filter(Boolean).join("\n"));
    add(layer.box, "rect", { x: layer.x, y: layer.y, width, height, rx: height / 5 });
    if (perRow === 12) add(layer.box, "text", { x: layer.x + width / 2, y: layer.y + 15 }, layer.op.slice(0, 12));
    layer.box.addEventListener("click", () => choose(layer));
  }
}

function drawErrors({ model, limit, points }) {
  const [left, top, height, decades] = [44, 8, 200, 10];
  const last = points.reduce((most, point) => Math.max(most, point.index), 1);
  const x = (point) => left + 6 + (point.index / last) * (WIDTH - left - 16);
  const y = (error) => top + (height * Math.min(Math.max(1 - Math.log10(error), 0), decades)) / decades;
  const svg = add(byId("plot"), "svg", { viewBox: `0 0 ${WIDTH} ${height + 2 * top}`, role: "img" });
  for (let power = 0; power > -decades; power -= 2) {
    add(svg, "path", { d: `M${left} ${y(10 ** power)}H${WIDTH}`, class: "grid" });
    add(svg, "text", { x: 4, y: y(10 ** power) + 3 }, power ? `1e${power}` : "1");
  }
  if (limit > 0) add(svg, "path", { d: `M${left} ${y(limit)}H${WIDTH}`, class: "limit" });
  const summed = points.filter((point) => point.error !== null);
  add(svg, "polyline", { points: summed.map((point) => `${x(point)},${y(point.error)}`).join(" "), class: "trace" });
  for (const point of points) {
    for (const [error, what] of [[point.error, "so far"], [point.alone, "alone"]]) {
      if (error === null) continue;
      const tone = what === "so far" ? "rewritten" : error > limit ? "wrong" : "plain";
      const dot = add(svg, "circle", { cx: x(point), cy: y(error), r: tone === "wrong" ? 5 : 2.5, class: tone });
      add(dot, "title", {}, `${point.op} ${point.node}\n${error.toPrecision(2)} ${what}`);
    }
  }
  byId("errors-note").textContent =
    `Relative error after each layer of ${model}. The line is the error so far; ` +
    "other dots are a layer run alone, and the dashes their limit.";
  byId("errors").hidden = false;
}

// One bar for each layer, in the file's order.
function drawBars(costs, title, key, label, limit = 0) {
  const [top, height] = [14, 90];
  const highest = costs.reduce((best, cost) => (cost[key] > best[key] ? cost : best), costs[0]);
  if (!highest?.[key]) return;
  const y = (value) => top + height * (1 - value / Math.max(highest[key], limit));
  const width = WIDTH / costs.length;
  add(byId("bars"), "p", { class: "quiet" }, `${title}. The most is ${highest[label]}, in ${highest.op} #${highest.index}.`);
  const svg = add(byId("bars"), "svg", { viewBox: `0 0 ${WIDTH} ${top + height + 1}`, role: "img" });
  add(svg, "path", { d: `M0 ${top + height}H${WIDTH}`, class: "grid" });
  costs.forEach((cost, place) => {
    if (!cost[key]) return;
    const tone = limit && cost[key] > limit ? "blocked" : cost.on_target ? "target" : "cpu";
    const bar = add(svg, "g", { class: `box ${tone}` });
    add(bar, "title", {}, `${cost.op} ${cost.node}\n${cost[label]}`);
    const size = { width: Math.max(width * 0.85, 0.8), height: top + height - y(cost[key]) };
    add(bar, "rect", { x: place * width, y: y(cost[key]), ...size });
    if (byIndex.has(cost.index)) bar.addEventListener("click", () => choose(byIndex.get(cost.index)));
  });
  if (!limit) return;
  add(svg, "path", { d: `M0 ${y(limit)}H${WIDTH}`, class: "limit" });
  add(svg, "text", { x: WIDTH - 26, y: y(limit) - 4 }, "limit");
}

function drawCosts({ figures, layers: costs, limit }) {
  for (const { value, label } of figures) {
    const figure = add(byId("figures"), "p");
    add(figure, "b", {}, value);
    add(figure, "span", { class: "quiet" }, label);
  }
  drawBars(costs, "Memory held while each layer runs", "live_bytes", "memory", limit);
  drawBars(costs, "Multiply-adds of each layer", "multiply_adds", "work");
  for (const cost of costs) {
    if (byIndex.has(cost.index)) byIndex.get(cost.index).cost = cost;
  }
  byId("costs").hidden = false;
  document.body.classList.add("with-costs");
}

// Choosing a target shows its own report as the summary.
function drawSurvey({ titles, targets }) {
  const head = add(byId("survey"), "tr");
  for (const title of titles) add(head, "th", {}, title);
  for (const target of targets) {
    const line = add(byId("survey"), "tr");
    const cells = target.cells.map((text, column) => add(line, "td", {}, column ? text : ""));
    cells[1].className = `status ${target.tone}`;
    add(cells[0], "a", { href: "#summary" }, target.cells[0]).addEventListener("click", () => {
      byId("summary").textContent = target.report;
    });
  }
  byId("summary").textContent = "The figures are those after converting. Choose a target for its causes and command.";
  byId("survey").hidden = false;
}

let onlyStatus = null;

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  let shown = 0;
  for (const layer of layers) {
    const matches = (!onlyStatus || layer.status === onlyStatus) && words.every((word) => layer.text.includes(word));
    layer.line.hidden = !matches;
    layer.box.classList.toggle("dimmed", !matches);
    shown += matches;
  }
  byId("shown").textContent = `${shown} of ${layers.length} layers`;
  for (const button of byId("legend").children) button.ariaPressed = button.className === onlyStatus;
}

function choose(layer) {
  if (layer.line.hidden) {
    byId("search").value = "";
    onlyStatus = null;
    filter();
  }
  document.querySelector(".chosen")?.classList.remove("chosen");
  layer.line.classList.add("chosen");
  layer.line.scrollIntoView({ block: "center" });
}

function fillTable() {
  for (const layer of layers) {
    const status = [STATUS[layer.status], layer.detail].filter(Boolean).join("\n");
    const cells = [layer.index, layer.node, layer.op, layer.types, layer.cost?.memory ?? "", layer.cost?.work ?? "", status];
    layer.text = cells.join(" ").toLowerCase();
    layer.line = add(byId("rows"), "tr");
    for (const text of cells) add(layer.line, "td", {}, text);
    for (const column of [4, 5]) layer.line.children[column].className = "cost";
    layer.line.lastChild.className = `status ${layer.status}`;
  }
  for (const [status, label] of Object.entries(STATUS)) {
    const count = layers.filter((layer) => layer.status === status).length;
    if (!count) continue;
    add(byId("legend"), "button", { class: status }, `${label}: ${count}`).addEventListener("click", () => {
      onlyStatus = onlyStatus === status ? null : status;
      filter();
    });
  }
  byId("search").addEventListener("input", filter);
}

document.title = `${report.verdict} - opfit`;
byId("top").className = report.tone;
for (const id of ["model", "verdict", "summary"]) byId(id).textContent = report[id];
drawGraph();
if (report.survey) drawSurvey(report.survey);
if (report.costs) drawCosts(report.costs);
if (report.errors?.points.length) drawErrors(report.errors);
fillTable();
filter();

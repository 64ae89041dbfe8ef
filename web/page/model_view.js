// The open model: what it is, its dynamic sizes, and the table of targets.
import { button, byId, element, showFailure, showProgress, verdictPill } from "./dom.js";
import { ask } from "./program.js";
import { flag, pathWord } from "./shell.js";
import { hideTarget, setData, showTarget } from "./target_view.js";
import { capitalized, counted, sizeText } from "./words.js";

// What the flags in the column "Needs" mean to someone who will not type them.
const NEEDS = {
  "--approximate": "approximations",
  "--calibrate": "calibration data",
  "--channels-last": "channels last",
  "--prepare": "",
  "--shape": "fixed sizes",
  "--stop-at": "a cut",
  "--tail": "",
  convert: "rewrites",
};

let model; // { path, files, flags, hasOpenSizes }; the flags fix its sizes, and an open size is any but the batch
let lacksFile = false;
let targets;
let chosen;
let work = new AbortController();

function restartWork() {
  work.abort();
  work = new AbortController();
  return work.signal;
}

function showCancelled(again) {
  work.abort();
  byId("survey-status").replaceChildren(element("p", { className: "buttons" }, "Cancelled.", button("Start again", again)));
}

function sizeField(port, label, pattern) {
  const field = element("input", { placeholder: label, pattern, ariaLabel: `${label} of ${port.name}`, inputMode: "numeric" });
  field.style.width = `${Math.min(Math.max(label.length, 4), 22) + 1.5}ch`;
  return field;
}

// Returns the input's shape, with a field for each dynamic size, and a function that gives the flags for what is typed.
function editableShape(port) {
  const sizes = port.shape
    ? port.shape.map((size, axis) => (size < 0 ? sizeField(port, port.labels[axis], "[0-9]{1,9}") : String(size)))
    : [sizeField(port, "1,3,224,224", "[0-9]+(,[0-9]+)*")];
  const flags = () => {
    if (!sizes.some((size) => size.value)) return [];
    return flag("--shape", `${port.name}=${sizes.map((size) => (size.value ?? size) || "?").join(",")}`);
  };
  return { parts: sizes.flatMap((size) => [",", size]).slice(1), flags };
}

function describeModel(info) {
  const bytes = Object.values(info.weight_bytes).reduce((sum, each) => sum + each, 0);
  const facts = [info.format, counted(info.layers, "layer"), sizeText(bytes)];
  byId("facts").textContent = facts.join(" · ");

  const line = (title, port, shape) => [
    element("dt", {}, title),
    element("dd", {}, `${port.name} `, element("code", {}, `${port.type}[`, ...shape, "]")),
  ];
  const shapes = info.inputs.map(editableShape);
  model.hasOpenSizes = info.inputs.some((port) => port.shape?.slice(1).some((size) => size < 0));
  byId("ports").replaceChildren(
    ...info.inputs.flatMap((port, place) => line("Input", port, shapes[place].parts)),
    ...info.outputs.flatMap((port) => line("Output", port, [port.labels?.join(",") ?? "…"])),
  );
  byId("sizes-hint").hidden = !byId("ports").querySelector("input");
  byId("ports").onchange = () => {
    if (![...byId("ports").querySelectorAll("input")].every((field) => field.reportValidity())) return;
    model = { ...model, flags: shapes.flatMap((shape) => shape.flags()) };
    survey();
    if (chosen) showTarget(model, chosen);
  };
  byId("model").hidden = false;
}

function choose(target) {
  const left = chosen;
  chosen = target;
  for (const row of byId("rows").rows) row.ariaCurrent = row.dataset.target === target?.name ? "true" : null;
  if (target) {
    showTarget(model, target);
    scrollTo(0, 0);
    byId("target-name").focus({ preventScroll: true });
  } else {
    hideTarget();
    byId("rows").querySelector(`[data-target="${left?.name}"] button`)?.focus();
  }
}

function emptyRow(target) {
  const description = element("span", { title: target.description }, target.description);
  const cells = ["", "figure", "figure", "figure", "figure", "needs"].map((className) => element("td", { className }));
  cells[0].append(element("span", { className: "pill" }, "…"));
  const row = element("tr", {}, element("th", { scope: "row" }, button(target.name), description), ...cells);
  row.dataset.target = target.name;
  row.ariaCurrent = target === chosen ? "true" : null;
  row.onclick = () => choose(target);
  return row;
}

function needsText(needs) {
  if (needs.endsWith("with --shape")) return "the input's shape: type it above";
  const [, flags, rest] = needs.match(/^((?:--\S+? ?(?=--|;|$)|convert$)*)(?:; )?(.*)$/s);
  const isGiven = (word) => model.flags.includes(word);
  const words = flags.split(" ").map((word) => (isGiven(word) ? "" : (NEEDS[word] ?? word)));
  return [words.filter(Boolean).join(", "), rest].filter(Boolean).join("; ");
}

function fillRow(row, [verdict, ...texts]) {
  const contents = [verdictPill(verdict), ...texts.slice(0, -1), needsText(texts.at(-1))];
  contents.forEach((content, column) => row.cells[column + 1].replaceChildren(content));
}

async function survey() {
  const signal = restartWork();
  const rows = new Map(targets.map((target) => [target.name, emptyRow(target)]));
  byId("rows").replaceChildren(...rows.values());
  byId("targets").hidden = false;

  const progress = showProgress(byId("survey-status"), "Checking the targets", () => showCancelled(survey));
  let done = 0;
  const onJson = ({ cells }) => {
    if (!cells) return;
    fillRow(rows.get(cells[0]), cells.slice(1));
    progress(`Checked ${++done} of ${rows.size} targets`, done, rows.size);
  };
  try {
    const { json } = await ask(["survey", model.path, ...model.flags], { model: model.files, signal, onJson });
    const hint = element("span", { className: "quiet" }, "Choose one to read its report and convert.");
    byId("survey-status").replaceChildren(element("h2", {}, `It ${json.headline}.`), " ", hint);
  } catch (error) {
    if (signal.aborted) return;
    byId("targets").hidden = done === 0;
    showFailure(byId("survey-status"), "The targets could not be checked", error);
  }
}

async function read(files, path) {
  const signal = restartWork();
  model = { path: pathWord(path), files, flags: [] };
  lacksFile = false;
  choose(undefined);
  setData(new Map());
  byId("options").querySelectorAll("select, input").forEach((field) => Object.assign(field, { value: "", checked: false }));
  document.title = `${path} - opfit`;
  byId("model-name").textContent = path;
  byId("model").hidden = byId("targets").hidden = true;

  const progress = showProgress(byId("survey-status"), "Reading the model", () => showCancelled(() => read(files, path)));
  const onProgress = (stage = "reading the model", ...count) => progress(capitalized(stage), ...count);
  try {
    describeModel((await ask(["inspect", model.path], { model: files, signal, onProgress })).json);
  } catch (error) {
    if (signal.aborted) return;
    lacksFile = /No such file|needs its weights|needs its whole folder/.test(error.message);
    const advice = lacksFile ? "Drop the missing file here, or the model's whole folder." : "Drop another model to go on.";
    showFailure(byId("survey-status"), "This model cannot be opened", error, element("p", {}, advice));
    return;
  }
  survey();
}

// The files of a model that could not be opened for want of another.
export const incompleteFiles = () => (lacksFile ? model.files : []);

// `paths` are the models among `files`. The first is shown, and the others can be chosen.
export function showModel(files, paths, allTargets) {
  targets = allTargets;
  const choice = byId("model-choice");
  choice.replaceChildren(...paths.map((path) => new Option(path, path)));
  choice.hidden = paths.length < 2;
  choice.onchange = () => read(files, choice.value);
  byId("start").hidden = true;
  byId("workspace").hidden = false;
  read(files, paths[0]);
  byId("model-name").focus();
}

byId("close-target").onclick = () => choose(undefined);

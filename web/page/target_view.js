// The chosen target: what `check` says of it, the user's options, and the command that they add up to.
import { clearConversion, convert } from "./conversion.js";
import { byId, element, listItems, showFailure, showProgress, verdictPill } from "./dom.js";
import { hasPictures, placeData } from "./files.js";
import { ask } from "./program.js";
import { REPORT, showReport } from "./report_frame.js";
import { flag, pathWord, quoted, splitLine, withoutFlags } from "./shell.js";
import { counted } from "./words.js";

const EXTENSIONS = { ONNX: ".onnx", TFLite: ".tflite", "OpenVINO IR": ".xml" };
const SWITCHES = ["channels-last", "approximate"]; // each is the id of a checkbox, and the name of its flag

let model, target;
let answer; // the JSON of `check`, once it is known
let dataFiles = new Map();
let checking = new AbortController();

function askedFlags() {
  const precision = byId("precision").value;
  return [
    ...["--target", target.name, ...model.flags],
    ...(precision ? ["--quantize", precision] : []),
    ...SWITCHES.filter((id) => byId(id).checked && !byId(id).disabled).map((id) => `--${id}`),
  ];
}

// A switch that the target needs shows as set, and cannot be cleared.
function showNeededSwitches(words = []) {
  for (const box of SWITCHES.map(byId)) {
    const isAsked = box.checked && !box.disabled;
    box.disabled = !isAsked && words.includes(`--${box.id}`);
    box.checked = isAsked || box.disabled;
    box.parentElement.title = box.disabled ? "This target needs it" : "";
  }
}

// The words that `check` suggests. Where the model runs as it is, it suggests none, and converting only simplifies.
function suggestedWords() {
  const line = (byId("cut").checked && answer.cut_command) || answer.command;
  if (line) return splitLine(line).slice(1);
  if (answer.verdict === "blocked") return undefined;
  const stem = model.path.replace(/^.*\/|\.[^./]*$/g, "");
  return ["convert", model.path, ...flag("-o", `${stem}_${target.name}${EXTENSIONS[target.format]}`), ...askedFlags()];
}

const hasExampleSizes = (json) => json?.notes.some((note) => note.includes("--shape are examples"));

// What to run, with the user's data in place of DATA and STEPS, and what is `missing` before it can be run.
function plan() {
  const suggested = suggestedWords();
  if (!suggested) return {};
  const calibrates = suggested.includes("--calibrate");
  const needsScaling = suggested.includes("STEPS");
  const more = splitLine(byId("more-flags").value);
  if (model.hasOpenSizes && hasExampleSizes(answer)) { // a batch of 1 is a fair guess, but a picture's size is not
    return { words: [...suggested, ...more], calibrates, missing: "First type the sizes of the inputs: these are only examples." };
  }
  if (!dataFiles.size) {
    return { words: [...suggested, ...more], calibrates, missing: calibrates && "First add the calibration data." };
  }

  const data = placeData(dataFiles, model.files);
  const words = [...withoutFlags(suggested, "--calibrate", "--prepare"), calibrates ? "--calibrate" : "--data", pathWord(data.path)];
  let missing;
  if (hasPictures(dataFiles) && !more.some((word) => word.startsWith("--prepare"))) {
    missing = needsScaling && !byId("scaling").value && "First choose the pixel values: the model does not say.";
    const steps = [byId("fitting").value, byId("channel-order").value, missing ? "STEPS" : byId("scaling").value];
    if (steps.some(Boolean)) words.push("--prepare", steps.filter(Boolean).join(","));
  }
  return { words: [...words, ...more], data: data.files, calibrates, needsScaling, missing };
}

function showData({ calibrates, needsScaling }) {
  const hint = calibrates ? "Drop 100 or so real inputs: photos, .npy or .npz." : "Optional. Without them, inputs are seeded.";
  const [first] = dataFiles.keys();
  byId("data-title").textContent = calibrates ? "Calibration data" : "Inputs to verify on";
  byId("data-text").textContent = dataFiles.size > 1 ? counted(dataFiles.size, "file") : (first ?? hint);
  byId("data").classList.toggle("needed", Boolean(calibrates) && !dataFiles.size);
  byId("remove-data").hidden = !dataFiles.size;
  byId("preparation").hidden = !hasPictures(dataFiles);
  byId("stated-scaling").textContent = needsScaling ? "Choose…" : "As the model says, or else 0 to 255";
}

// A flag stays on one line with its value.
function showCommand(words) {
  const phrases = [["opfit"]];
  for (const word of words) phrases.at(word.startsWith("-") ? phrases.push([]) - 1 : -1).push(quoted(word));
  byId("command").replaceChildren(...phrases.flatMap((phrase) => [" ", element("span", {}, phrase.join(" "))]).slice(1));
  byId("copy").textContent = "Copy";
}

// Any change takes the last result away, so that a download always belongs to the command that is shown.
function showPlan() {
  clearConversion();
  const planned = answer ? plan() : {};
  byId("data").hidden = byId("conversion").hidden = !planned.words;
  showNeededSwitches(planned.words && suggestedWords());
  byId("cut-choice").hidden = !answer?.cut_command;
  if (!planned.words) return;
  showData(planned);
  showCommand(planned.words);
  byId("missing").textContent = planned.missing || "";
  byId("convert").disabled = Boolean(planned.missing);
  byId("convert").onclick = () => convert(planned.words, { model: model.files, data: planned.data }, showCommand);
}

function summaryOf({ verdict, fault, command, cut_command: cutCommand, after, before, unsupported }) {
  const share = (command && after) || before;
  const causes = counted(unsupported.length, "layer");
  if (fault === "shape") return "The file gives an input no shape. Type one beside the input's name.";
  if (verdict === "fits") {
    return command ? "It runs there once it is converted." : "It runs there as it is. Converting is optional, and simplifies it.";
  }
  if (verdict === "fixable") return `As it stands, it has ${causes} that the target refuses. This conversion makes it fit.`;
  if (verdict === "partial") {
    return `It runs there, but with ${share.layers - share.layers_on_target} of ${counted(share.layers, "layer")} on the CPU.`;
  }
  return `It cannot run there${cutCommand ? " as a whole" : ""}. The report says why.`;
}

function showAnswer(json, report) {
  answer = json;
  byId("target-verdict").replaceChildren(json ? verdictPill(json.verdict) : "");
  byId("target-summary").textContent = json ? summaryOf(json) : "";
  const notes = hasExampleSizes(json) ? ["The sizes after --shape are examples. Type your own into the model's inputs."] : [];
  byId("check-notes").replaceChildren(...listItems(notes));
  showPlan();
  showReport("Check", report);
}

async function check() {
  checking.abort();
  const { signal } = (checking = new AbortController());
  showAnswer();
  showProgress(byId("check-status"), "Checking", () => byId("close-target").click());
  try {
    const { json, files } = await ask(["check", model.path, ...askedFlags(), "--report", REPORT], { model: model.files, signal });
    byId("check-status").replaceChildren();
    showAnswer(json, files.get(REPORT));
  } catch (error) {
    if (!signal.aborted) showFailure(byId("check-status"), "This could not be checked", error);
  }
}

function setShown(isShown) {
  byId("target").hidden = !isShown;
  byId("target").parentElement.classList.toggle("has-target", isShown);
}

export const isTargetShown = () => !byId("target").hidden;

export function showTarget(openModel, chosenTarget) {
  [model, target] = [openModel, chosenTarget];
  byId("target-name").textContent = target.name;
  byId("target-description").textContent = target.description;
  setShown(true);
  check();
}

export function hideTarget() {
  checking.abort();
  showAnswer();
  setShown(false);
}

export function setData(files) {
  dataFiles = files;
  showPlan();
}

for (const id of ["precision", ...SWITCHES]) byId(id).onchange = check;
for (const id of ["cut", "scaling", "fitting", "channel-order", "more-flags"]) byId(id).oninput = showPlan;
byId("remove-data").onclick = () => setData(new Map());
byId("copy").onclick = () => {
  getSelection().selectAllChildren(byId("command"));
  const copied = navigator.clipboard?.writeText(byId("command").textContent); // absent on plain HTTP
  copied?.then(() => (byId("copy").textContent = "Copied"));
};

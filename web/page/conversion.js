// Runs `convert`, says what its verification showed, and offers the files.
import { button, byId, element, listItems, notice, showFailure, showProgress } from "./dom.js";
import { errorOf, run } from "./program.js";
import { REPORT, showReport } from "./report_frame.js";
import { splitLine, withoutFlags } from "./shell.js";
import { capitalized, counted, sizeText } from "./words.js";

// A browser has no vendor's runtime or compiler. The command that is shown leaves these flags out, and so uses them.
const IN_THE_BROWSER = ["--on", "builtin", "--against", "builtin", "--no-compile"];
const ON_THE_ENGINE =
  "Both models ran on opfit's built-in engine, not on the target's runtime, so a fault in how opfit reads an op " +
  "would not show. The command above also verifies on the vendors' runtimes, where they are installed.";

let converting = new AbortController();
let urls = [];

export function clearConversion() {
  converting.abort();
  urls.splice(0).forEach((url) => URL.revokeObjectURL(url));
  byId("result").replaceChildren();
  byId("convert").parentElement.hidden = false;
  showReport("Conversion", undefined);
}

function downloadLink(path, blob) {
  const name = path.split("/").at(-1);
  const href = URL.createObjectURL(blob.slice(0, blob.size, "application/octet-stream"));
  urls.push(href);
  return element("a", { href, download: name, className: "button primary" }, `Download ${name} (${sizeText(blob.size)})`);
}

function differenceText({ name, measure, error, limit, detail }) {
  if (measure !== "largest" || error === null) return `${name}: ${detail || "differs"}`;
  const [found, allowed] = [error, limit].map((share) => Number(share.toPrecision(2)));
  return found ? `${name}: off by ${found} of its largest value, where ${allowed} is allowed` : `${name}: equal`;
}

// The output that is furthest from the source's, and what opfit warns of.
function findings({ verification, loss, warnings }) {
  const isWrong = verification && !verification.match;
  const outputs = (isWrong ? verification : (loss ?? verification))?.outputs ?? [];
  const excess = (output) => (output.match ? output.error / output.limit || 0 : Infinity);
  const worst = outputs.reduce((a, b) => (excess(b) > excess(a) ? b : a), outputs[0]);
  const texts = [verification?.failure, worst && differenceText(worst), ...warnings, ...(verification?.warnings ?? [])];
  return element("ul", { className: "notes" }, ...listItems([...new Set(texts.filter(Boolean))]));
}

function success(json, files) {
  const { verification, loss } = json;
  const links = json.files.map((path) => downloadLink(path, files.get(path.replace(/^\.\//, ""))));
  const downloads = [element("p", { className: "buttons" }, ...links), links.length > 1 && element("p", {}, "Keep these files together, under these names.")];
  if (!verification?.conclusive) return notice("mixed", "Converted, but not verified", findings(json), ...downloads);
  const agreement = loss ? "It is within the allowed loss against the source" : "It agrees with the source";
  return notice(
    "good",
    "Converted, and verified on the built-in engine",
    element("p", {}, `${agreement}, in ${counted((loss ?? verification).samples, "run")}.`),
    findings(json),
    ...downloads,
    element("p", { className: "quiet" }, ON_THE_ENGINE),
  );
}

function failure(json, runInstead) {
  const advice = "Check that the calibration data is like the real inputs, and prepared like them.";
  const gentler = json.command && withoutFlags(splitLine(json.command).slice(1), "--on", "--against");
  return notice(
    "bad",
    "The result failed verification, so there is nothing to download",
    findings(json),
    element("p", {}, json.quantization ? advice : "The report below shows where it goes wrong."),
    gentler && element("p", {}, button("Use a gentler conversion that passes", () => runInstead(gentler))),
  );
}

// `inputs` has the files of the `model` and of the `data`.
export async function convert(words, inputs, showCommand) {
  clearConversion();
  showCommand(words);
  const { signal } = (converting = new AbortController());
  const place = byId("result");
  const cancel = () => {
    clearConversion();
    byId("convert").focus();
  };
  const progress = showProgress(place, "Converting", cancel);
  const onProgress = (stage = "converting", ...count) => progress(capitalized(stage), ...count);
  byId("convert").parentElement.hidden = true;
  place.querySelector("button").focus();
  try {
    const flags = IN_THE_BROWSER.filter((word) => word !== "--no-compile" || !words.includes(word));
    const outcome = await run([...words, ...flags, "--report", REPORT], { ...inputs, signal, onProgress });
    const { json, status, files } = outcome;
    showReport("Conversion", files.get(REPORT));
    if (!json || json.error) throw errorOf(outcome);
    // The exit status decides, since --force writes a result that has failed.
    place.replaceChildren(status === 0 ? success(json, files) : failure(json, (other) => convert(other, inputs, showCommand)));
    place.querySelector("a, button")?.focus();
  } catch (error) {
    if (signal.aborted) return;
    showFailure(place, "It could not be converted", error);
    byId("convert").parentElement.hidden = false;
    byId("convert").focus();
  }
}

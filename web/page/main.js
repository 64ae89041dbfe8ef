// Starts the page, and sends the user's files to the right view.
import { byId, showFailure, showProgress } from "./dom.js";
import { chosenFiles, droppedFiles, hasData, modelsAmong } from "./files.js";
import { incompleteFiles, showModel } from "./model_view.js";
import { ask, loadProgram, MOST_MODEL_BYTES } from "./program.js";
import { isTargetShown, setData } from "./target_view.js";
import { sizeText } from "./words.js";

async function start() {
  const progress = showProgress(byId("loading"), "Loading opfit");
  const example = await loadProgram((done, total) => progress("Loading opfit", done, total));
  const { json } = await ask(["targets"]);
  byId("loading").replaceChildren();
  return { example, targets: json.targets.filter((target) => !target.name.includes("-opset")) };
}

const started = start();
started.catch((error) => {
  showFailure(byId("loading"), "opfit could not start", error, "It needs a browser from 2023 or later, with WebAssembly.");
});

async function open(files) {
  if (!files.size) return;
  const { targets } = await started;
  const models = modelsAmong(files);
  // opfit knows a model by its contents too, and says best what is wrong with any other file.
  const [largest] = [...files].sort(([, a], [, b]) => b.size - a.size)[0];
  showModel(files, models.length ? models : [largest], targets);
}

// Files that are no model may complete the last one, as a .bin does an .xml.
const receive = (files) => open(modelsAmong(files).length ? files : new Map([...incompleteFiles(), ...files]));

for (const opener of document.querySelectorAll("[data-opens]")) opener.onclick = () => byId(opener.dataset.opens).click();
for (const input of document.querySelectorAll("input[type=file]")) {
  input.onchange = () => {
    if (input.files.length) (input.id.startsWith("data") ? setData : receive)(chosenFiles(input));
    input.value = ""; // or choosing the same file again would do nothing
  };
}
byId("example").onclick = async () => {
  const { example } = await started;
  open(new Map([[example.name, example]]));
};
byId("limit").textContent = sizeText(MOST_MODEL_BYTES);

const showDragging = (isOver) => document.body.classList.toggle("dragging", isOver);
document.ondragover = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  showDragging(true);
};
document.ondragleave = (event) => showDragging(Boolean(event.relatedTarget));
document.ondrop = async (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  showDragging(false);
  const isOnData = byId("data").contains(event.target);
  try {
    const files = await droppedFiles(event.dataTransfer);
    if (isOnData || (isTargetShown() && hasData(files) && !modelsAmong(files).length)) setData(files);
    else receive(files);
  } catch (error) {
    showFailure(byId(byId("start").hidden ? "survey-status" : "loading"), "The browser cannot read this folder", error);
  }
};

// Downloads opfit, shuts the page off from the network, and runs opfit's commands in workers.
import { element } from "./dom.js";
import { sizeText } from "./words.js";

// The module has 4 GB of memory, and a verified conversion holds the weights several times.
export const MOST_MODEL_BYTES = 1e9;

// Marks the scripts that the page's policy lets run.
export const NONCE = crypto.getRandomValues(new BigUint64Array(2)).join("");

const USE_THE_PROGRAM = "The opfit program, on the command line, has no such limit.";
const FAILURES = {
  size: ({ path, bytes }) =>
    `With ${path}, the model has ${sizeText(bytes)}. This page takes up to ${sizeText(MOST_MODEL_BYTES)}. ${USE_THE_PROGRAM}`,
  memory: () => `There is not enough memory for this model: a web page gets at most 4 GB. ${USE_THE_PROGRAM}`,
  stack: () => "The model is nested too deeply for a browser. Try the opfit program, on the command line.",
  unreadable: ({ path }) => `The browser cannot read ${path}. If it was changed or moved, open it again.`,
  crash: ({ cause }) =>
    `opfit stopped unexpectedly (${cause}). The file may be damaged. If other tools open it, please report this.`,
};

let wasmModule, workerUrl;

async function download(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`The server answers ${response.status} for ${path}.`);
  return response;
}

// The module is stored compressed, since not every host compresses it. Some hosts unpack it on the way.
async function compileModule(onProgress) {
  const response = await download("opfit.wasm.gz");
  const total = Number(response.headers.get("Content-Length"));
  let done = 0;
  const counter = new TransformStream({
    transform(chunk, output) {
      onProgress((done += chunk.length), total);
      output.enqueue(chunk);
    },
  });
  const blob = await new Response(response.body.pipeThrough(counter)).blob();
  const isPacked = new Uint8Array(await blob.slice(0, 1).arrayBuffer())[0] !== 0;
  const bytes = isPacked ? blob.stream().pipeThrough(new DecompressionStream("gzip")) : blob;
  return WebAssembly.compile(await new Response(bytes).arrayBuffer());
}

// A policy cannot be taken back. Frames inherit it, and so do workers, but only those that are made from a blob.
function forbidRequests() {
  const content = `default-src 'none'; script-src 'nonce-${NONCE}' 'wasm-unsafe-eval'; style-src 'unsafe-inline'; worker-src blob:; img-src data:`;
  document.head.append(element("meta", { httpEquiv: "Content-Security-Policy", content }));
}

// Returns the example model, which has to be fetched while that is still allowed.
export async function loadProgram(onProgress) {
  const parts = ["opfit.js", "worker.js", "shapes.onnx"].map(async (path) => (await download(path)).blob());
  const [compiled, loader, worker, example] = await Promise.all([compileModule(onProgress), ...parts]);
  wasmModule = compiled;
  workerUrl = URL.createObjectURL(new Blob([loader, "\n", worker], { type: "text/javascript" }));
  forbidRequests();
  return new File([example], "shapes.onnx");
}

// Runs one command in a new worker, so that its memory is freed afterwards and a crash harms nothing.
// Gives its exit `status`, the last `json` that it printed, its standard `error`, and the `files` that it wrote.
export function run(words, { model = new Map(), data = new Map(), signal, onProgress, onJson } = {}) {
  signal?.throwIfAborted();
  const worker = new Worker(workerUrl);
  let json;
  return new Promise((resolve, reject) => {
    const fail = (failure) => reject(new Error(FAILURES[failure.kind](failure)));
    signal?.addEventListener("abort", () => reject(signal.reason));
    worker.onerror = (event) => fail({ kind: "crash", cause: event.message });
    worker.onmessage = ({ data: message }) => {
      if (signal?.aborted) return;
      if (message.progress) onProgress?.(...message.progress);
      if (message.failure) fail(message.failure);
      if (message.json) {
        json = message.json;
        onJson?.(json);
      }
      if (json?.error?.includes("not enough memory")) fail({ kind: "memory" });
      if (message.ended) resolve({ json, ...message.ended });
    };
    worker.postMessage({ wasmModule, words: [...words, "--json"], model, data, mostModelBytes: MOST_MODEL_BYTES });
  }).finally(() => worker.terminate());
}

export const errorOf = (outcome) => new Error(outcome.error.replace(/^error: /, "").trimEnd());

// For a command that has an answer unless it fails.
export async function ask(words, options) {
  const outcome = await run(words, options);
  if (outcome.json.error) throw errorOf(outcome);
  return outcome;
}

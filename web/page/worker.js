// Runs one command of opfit. program.js puts opfit.js, which defines createOpfit, before this text.

const FOLDER = "/job";

// For use inside a call from the module. The page is told first, since the exception may turn into a trap on its way out.
function fail(failure) {
  postMessage({ failure });
  throw new Error(failure.kind);
}

// Makes a file of the user's appear in the module's file system. It is read only where the module reads it.
function mount(FS, path, file, onOpen) {
  const place = `${FOLDER}/${path}`;
  FS.mkdirTree(place.slice(0, place.lastIndexOf("/")));
  const node = FS.create(place, 0o444);
  node.isMounted = true;
  node.usedBytes = file.size;
  node.stream_ops = {
    llseek: node.stream_ops.llseek,
    open: onOpen,
    read(stream, memory, offset, length, position) {
      let piece;
      try {
        piece = new FileReaderSync().readAsArrayBuffer(file.slice(position, position + length));
      } catch {
        fail({ kind: "unreadable", path });
      }
      memory.set(new Int8Array(piece), offset);
      if (file.size > 1e8) reportProgress(`reading ${file.name}`, position + piece.byteLength, file.size);
      return piece.byteLength;
    },
  };
}

// Only the files that the model names count toward the limit, since its folder may hold others.
function mountModel(FS, files, mostBytes) {
  const opened = new Set();
  let bytes = 0;
  for (const [path, file] of files) {
    mount(FS, path, file, () => {
      if (!opened.has(path)) bytes += file.size;
      opened.add(path);
      if (bytes > mostBytes) fail({ kind: "size", path, bytes });
    });
  }
}

function reportProgress(stage, done, total) {
  postMessage({ progress: done < total ? [stage, done, total] : [] });
}

function listen(FS, descriptor, onText) {
  const decoder = new TextDecoder();
  const stream = FS.getStream(descriptor);
  stream.stream_ops = {
    ...stream.stream_ops,
    write(_, memory, offset, length) {
      onText(decoder.decode(memory.slice(offset, offset + length), { stream: true }));
      return length;
    },
  };
}

// Standard output is a series of indented JSON objects, so only an object's last brace starts a line.
function forwardJson(FS) {
  let pending = "";
  listen(FS, 1, (text) => {
    const objects = (pending + text).split("\n}\n");
    pending = objects.pop();
    for (const object of objects) postMessage({ json: JSON.parse(`${object}}`) });
  });
}

// opfit takes standard error for a terminal, and draws its progress bars there. Returns the list of all else.
function forwardProgress(FS) {
  const others = [];
  listen(FS, 2, (text) => {
    const bar = text.match(/^\r(?:(.*) \[[# ]+\] (\d+)\/(\d+))?\x1B\[K$/s);
    if (bar) reportProgress(bar[1], Number(bar[2]), Number(bar[3]));
    else others.push(text);
  });
  return others;
}

function writtenFiles(FS, folder = "") {
  const names = FS.readdir(`${FOLDER}/${folder}`).filter((name) => name !== "." && name !== "..");
  return names.flatMap((name) => {
    const { node } = FS.lookupPath(`${FOLDER}/${folder}${name}`);
    if (FS.isDir(node.mode)) return writtenFiles(FS, `${folder}${name}/`);
    return node.isMounted ? [] : [[folder + name, new Blob([node.contents?.subarray(0, node.usedBytes) ?? ""])]];
  });
}

function failureOf(error) {
  if (/call stack|recursion/i.test(error.message)) return { kind: "stack" };
  if (error instanceof RangeError || /out of memory/i.test(error.message)) return { kind: "memory" };
  return { kind: "crash", cause: error.message ?? "an uncaught exception" };
}

onmessage = async ({ data: { wasmModule, words, model, data, mostModelBytes } }) => {
  try {
    const instantiateWasm = (imports, receive) => {
      WebAssembly.instantiate(wasmModule, imports).then(receive, (error) => postMessage({ failure: failureOf(error) }));
    };
    const { FS, callMain } = await createOpfit({ instantiateWasm });
    FS.mkdir(FOLDER);
    FS.chdir(FOLDER);
    mountModel(FS, model, mostModelBytes);
    for (const [path, file] of data) mount(FS, path, file);
    forwardJson(FS);
    const errors = forwardProgress(FS);
    const status = callMain(words);
    postMessage({ ended: { status, error: errors.join(""), files: new Map(writtenFiles(FS)) } });
  } catch (error) {
    postMessage({ failure: failureOf(error) });
  }
};

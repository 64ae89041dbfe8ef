// The user's files, as a Map from each relative path to its File. Nothing here reads their contents.

const MODEL = /\.(onnx|tflite|lite|xml|h5|hdf5|keras|pt2)$/i;
const GRAPH = /\.pb(txt)?$/i;
const SAVED_MODEL = /(^|\/)saved_model\.pb(txt)?$/;
const PICTURE = /\.(jpe?g|jpe|jfif|png|webp|bmp|gif|tga|p[pgn]m|tiff?)$/i;
const ARRAY = /\.(npy|npz|csv|tsv|txt)$/i;

const isHidden = (path) => /(^|\/)\./.test(path);

export const chosenFiles = (input) => new Map([...input.files].map((file) => [file.webkitRelativePath || file.name, file]));

async function addEntry(files, entry) {
  if (entry.isFile) {
    files.set(entry.fullPath.slice(1), await new Promise((resolve, reject) => entry.file(resolve, reject)));
    return;
  }
  const reader = entry.createReader();
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return;
    await Promise.all(batch.filter((each) => !isHidden(each.name)).map((each) => addEntry(files, each)));
  }
}

export async function droppedFiles(transfer) {
  const files = new Map();
  const items = [...transfer.items].filter((item) => item.kind === "file");
  await Promise.all(
    items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? addEntry(files, entry) : files.set(item.getAsFile().name, item.getAsFile());
    }),
  );
  return files;
}

// The paths that name models. A .pb beside another model is a part of it, or its test data.
export function modelsAmong(files) {
  const paths = [...files.keys()].filter((path) => !isHidden(path)).sort();
  const folders = paths.filter((path) => SAVED_MODEL.test(path)).map((path) => path.replace(SAVED_MODEL, "") || path);
  const models = [...new Set(folders), ...paths.filter((path) => MODEL.test(path))];
  return models.length ? models : paths.filter((path) => GRAPH.test(path));
}

export const hasPictures = (files) => [...files.keys()].some((path) => PICTURE.test(path));

export const hasData = (files) => hasPictures(files) || [...files.keys()].some((path) => ARRAY.test(path));

// Gives data one path for the command line, apart from the model's files.
export function placeData(files, modelFiles) {
  const topOf = (path) => path.split("/")[0];
  const tops = new Set([...files.keys()].map(topOf));
  const taken = new Set([...modelFiles.keys()].map(topOf));
  const [only] = tops;
  if (tops.size === 1 && !taken.has(only)) return { path: only, files };
  let folder = "data";
  while (taken.has(folder)) folder += "_";
  return { path: folder, files: new Map([...files].map(([path, file]) => [`${folder}/${path}`, file])) };
}

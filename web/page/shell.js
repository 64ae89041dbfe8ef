// Command lines as a POSIX shell reads them, which is how opfit prints them.

export const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

export function splitLine(line) {
  const words = line.match(/(?:'[^']*'|"[^"]*"|\\.|\S)+/gs) ?? [];
  return words.map((word) => word.replace(/'([^']*)'|"([^"]*)"|\\(.)/gs, (_, ...parts) => parts[0] ?? parts[1] ?? parts[2]));
}

// So that a value or a path that starts with a dash is not taken for a flag.
export const flag = (name, value) => (value.startsWith("-") ? [`${name}=${value}`] : [name, value]);
export const pathWord = (path) => (path.startsWith("-") ? `./${path}` : path);

export const withoutFlags = (words, ...names) =>
  words.filter((word, place) => !names.includes(word) && !names.includes(words[place - 1]));

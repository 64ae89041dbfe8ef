// Numbers and sentences, for people.

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function sizeText(bytes) {
  const power = [3, 2, 1].find((each) => bytes >= 1000 ** each) ?? 0;
  return `${Number((bytes / 1000 ** power).toPrecision(3))}\u00a0${["bytes", "kB", "MB", "GB"][power]}`;
}

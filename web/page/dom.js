// Text from a model reaches the page only through these helpers and textContent, and so stays text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (label, onclick, className = "") => element("button", { onclick, className }, label);

// `tone` is "good", "mixed" or "bad".
export const notice = (tone, title, ...children) =>
  element("div", { className: `notice ${tone}` }, element("h3", {}, title), ...children);

export const listItems = (texts) => texts.map((text) => element("li", {}, text));

const VERDICTS = { fits: "Fits", fixable: "Can fit", partial: "Partly", blocked: "Blocked" };

export const verdictPill = (verdict) => element("span", { className: `pill ${verdict}` }, VERDICTS[verdict]);

// Shows a bar in `place`, and returns the function that moves it. Without a total, the bar only shows activity.
export function showProgress(place, text, cancel) {
  const label = element("span");
  const bar = element("progress", { ariaLabel: "Progress" });
  place.replaceChildren(element("div", { className: "progress" }, label, bar, cancel && button("Cancel", cancel)));
  const update = (stage, done, total) => {
    label.textContent = stage;
    if (total) bar.value = done / total;
    else bar.removeAttribute("value");
  };
  update(text);
  return update;
}

export function showFailure(place, title, error, ...children) {
  place.replaceChildren(notice("bad", title, element("pre", {}, error.message), ...children));
}

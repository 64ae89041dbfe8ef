// Shows the HTML reports that opfit writes, in a sandboxed frame.
import { button, byId } from "./dom.js";
import { NONCE } from "./program.js";

export const REPORT = "opfit-report.html";

// The page shows the verdict itself, so the graph comes first. The frame is made as high as the report.
const ADDITIONS = `<style>
  header { display: none; }
  main { display: grid; grid-template-columns: minmax(0, 1fr); padding: 0 20px 20px; font-size: 14px; }
  section:first-of-type { order: -1; }
  h2, summary { margin-top: 16px; font-size: 15px; }
</style>
<script nonce="${NONCE}">
  new ResizeObserver(() => parent.postMessage(document.documentElement.offsetHeight, "*")).observe(document.documentElement);
</script>`;

const reports = new Map(); // each title's Blob
let shown;

async function select(title) {
  const tabs = [...reports.keys()].map((each) => Object.assign(button(each, () => select(each)), { ariaPressed: each === title }));
  const hadFocus = byId("report-tabs").contains(document.activeElement);
  byId("report-tabs").replaceChildren(...tabs);
  if (hadFocus) byId("report-tabs").querySelector("[aria-pressed=true]")?.focus();
  const report = reports.get(title);
  byId("reports").hidden = !report;
  if (report === shown) return;
  shown = report;

  const link = byId("save-report");
  URL.revokeObjectURL(link.href);
  if (report) Object.assign(link, { href: URL.createObjectURL(report), download: REPORT });
  const html = (await report?.text()) ?? "";
  if (report !== shown) return;
  // A new frame, since loading another document into the old one would add a step to the browser's history.
  const frame = byId("report").cloneNode();
  // In a report, "<" in text from the model is escaped, so this is the report's own script.
  frame.srcdoc = html.replace("<script>", `<script nonce="${NONCE}">`) + ADDITIONS;
  byId("report").replaceWith(frame);
}

// Without a `report`, takes that title away.
export function showReport(title, report) {
  if (report) reports.set(title, report);
  else reports.delete(title);
  select([...reports.keys()].at(-1));
}

addEventListener("message", ({ source, data: height }) => {
  if (source === byId("report").contentWindow) byId("report").style.height = `${Math.ceil(height) + 1}px`;
});

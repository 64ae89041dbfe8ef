"""Measures the web page beside the native program, and prints the tables of docs/web.md.

    python -m bench.web [MODEL]

Needs dist/web, Chromium and Playwright. The model is YOLOX-Nano unless one is named.
"""

import argparse
import gzip
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from web.browser import SITE, Visit, chromium, served

from .processes import CORPUS, OPFIT, best_of, call

TARGETS = {"tflite": "tflite", "onnx": "onnx", "openvino": "xml"}
AS_ON_THE_PAGE = ["--on", "builtin", "--against", "builtin", "--no-compile", "--json"]
VISITS = 5

# The page's own clock, from the user's action to the answer, leaves out the delays of driving a browser.
STOPWATCH = """() => {
  let start;
  for (const action of ["click", "change"]) addEventListener(action, () => (start = performance.now()), true);
  const answers = new MutationObserver(() => (window.seconds = (performance.now() - start) / 1000));
  for (const id of ["survey-status", "result"]) answers.observe(document.getElementById(id), {childList: true});
}"""


def native_seconds(model: Path, folder: Path) -> dict[str, float]:
    seconds = {"All targets": best_of(call, OPFIT, "check", model).seconds}
    for target, extension in TARGETS.items():
        flags = ["-o", folder / f"result.{extension}", "--target", target, "--report", folder / "report.html"]
        seconds[f"Convert for `{target}`"] = best_of(call, OPFIT, "convert", model, *flags, *AS_ON_THE_PAGE).seconds
    return seconds


def page_seconds(visit: Visit, model: Path) -> dict[str, float]:
    def timed(step: Callable[[], str], expected: str) -> float:
        if expected not in (said := step()):
            raise RuntimeError(said)
        return float(visit.page.evaluate("seconds"))

    visit.page.evaluate(STOPWATCH)
    seconds = {"All targets": timed(lambda: visit.open(model), "It fits")}
    for target in TARGETS:
        visit.choose(target)
        time.sleep(1)  # as a person would, or drawing the report competes with the conversion
        seconds[f"Convert for `{target}`"] = timed(visit.convert, "Converted")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", type=Path, default=CORPUS / "models/onnx/yolox_nano.onnx")
    model = parser.parse_args().model

    visits = []
    with served() as (address, requests):
        for _ in range(VISITS):
            with chromium() as browser:  # a new one, so that no compiled code is kept
                visits.append(page_seconds(Visit(browser, address), model))
    with tempfile.TemporaryDirectory() as folder:
        native = native_seconds(model, Path(folder))

    print("| Job | Page, s | Native, s | Times slower |\n|---|---:|---:|---:|")
    for job, theirs in native.items():
        ours = min(visit[job] for visit in visits)
        print(f"| {job} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.1f} |")
    size = sum((SITE / (path.lstrip("/") or "index.html")).stat().st_size for path in set(requests))
    module = len(gzip.decompress((SITE / "opfit.wasm.gz").read_bytes()))
    print(f"\nThe download is {size / 1e6:.2f} MB. The module in it unpacks to {module / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()

"""Draws docs/web.png from dist/web.

python -m web.screenshot [MODEL]
"""

import argparse
from pathlib import Path

from .browser import SITE, Visit, chromium, served


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="*", type=Path, help="its files; by default the page's own example")
    model = parser.parse_args().model
    with served() as (address, _), chromium() as browser:
        visit = Visit(browser, address, viewport={"width": 1280, "height": 900}, device_scale_factor=1.5)
        visit.open(*model)
        visit.choose("tvm-2019")
        visit.convert()
        visit.page.frame_locator("#report").locator("#plot svg").wait_for()
        visit.page.evaluate("document.activeElement.blur(), scrollTo(0, 0)")
        visit.page.mouse.move(0, 0)
        visit.page.screenshot(path=SITE.parents[1] / "docs/web.png")


if __name__ == "__main__":
    main()

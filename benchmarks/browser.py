"""First sound and gaps as Chromium plays them. A part of benchmarks.speed."""

import shutil
import statistics
from itertools import pairwise

import httpx
from playwright.async_api import async_playwright

from harness.servers import App

_SPY = """
window.played = [];
addEventListener("click", () => (window.clicked = performance.now()), true);
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  const wait = (performance.now() - clicked) / 1000 + when - this.context.currentTime;
  played.push({ when, wait, seconds: this.buffer.duration });
  return start.apply(this, arguments);
};
"""


async def browser(app: App, _: httpx.AsyncClient) -> None:
    waits, gaps, heard = [], [], 0.0
    async with async_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        chromium = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        for example in (0, 1, 2, 0, 1, 2):
            page = await chromium.new_page()  # a new visitor, with no conversation yet
            await page.add_init_script(_SPY)
            await page.goto(app.url)
            await page.wait_for_selector(".pill[data-state=ready]")
            await page.wait_for_timeout(1000)
            await page.locator("#talk .example").nth(example).click()
            await page.wait_for_selector(".reply[aria-busy=false]", timeout=120_000)
            pieces = await page.evaluate("played")
            await page.close()
            waits.append(pieces[0]["wait"])
            gaps += [gap for a, b in pairwise(pieces) if (gap := b["when"] - a["when"] - a["seconds"]) > 0.001]
            heard += sum(piece["seconds"] for piece in pieces)
    print(f"From click to sound: median {statistics.median(waits):.2f} s, slowest {max(waits):.2f} s")
    print(f"{len(gaps)} gaps, {sum(gaps):.2f} s in all, in {heard:.0f} s of speech", flush=True)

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
        page = await (await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)).new_page()
        await page.add_init_script(_SPY)
        for example in (0, 1, 2, 0, 1, 2):
            await page.goto(app.url)
            await page.wait_for_selector("#talk [data-mounted] optgroup", state="attached")
            await page.wait_for_timeout(1000)
            await page.locator("#talk .example").nth(example).click()
            await page.wait_for_selector(".reply[aria-busy=false]", timeout=120_000)
            pieces = await page.evaluate("played")
            waits.append(pieces[0]["wait"])
            gaps += [gap for a, b in pairwise(pieces) if (gap := b["when"] - a["when"] - a["seconds"]) > 0.001]
            heard += sum(piece["seconds"] for piece in pieces)
    print(f"From click to sound: median {statistics.median(waits):.2f} s, slowest {max(waits):.2f} s")
    print(f"{len(gaps)} gaps, {sum(gaps):.2f} s in all, in {heard:.0f} s of speech", flush=True)

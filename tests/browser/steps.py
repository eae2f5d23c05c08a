"""What a visitor does on the page."""

from playwright.sync_api import expect


def open_tab(page, label, name=None):
    page.get_by_role("tab", name=label).click()
    tab = page.locator(f"#{name or label.lower()} [data-mounted]")
    expect(tab).to_be_visible()
    expect(page.locator(".pill")).to_have_attribute("data-state", "ready")
    return tab


def record(tab, seconds):
    tab.get_by_role("button", name="Record", exact=True).click()
    finish = tab.get_by_role("button", name="Finish recording")
    expect(finish).to_be_visible()
    tab.page.wait_for_timeout(1000 * seconds)
    finish.click()


def type_and_send(tab, text):
    tab.get_by_label("Your question").fill(text)
    tab.get_by_label("Your question").press("Enter")


def finished_reply(tab, number):
    reply = tab.locator(".reply").nth(number)
    expect(reply).to_have_attribute("aria-busy", "false")
    return reply


def heard_to_the_end(page, since=0):
    """The pieces of sound after the first `since`, once they have all come out of the speakers."""
    page.wait_for_function(f"played.length > {since} && played.every((piece) => piece.ended)")
    return page.evaluate("played")[since:]


def as_file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}

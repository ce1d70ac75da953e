"""The page that scripts/run serves, in Chromium."""

import re

from harness import PROJECT, wait_until
from selenium.webdriver.common.by import By

DEMO = PROJECT / "conf/examples/demo"


def texts(browser, selector):
    return browser.execute_script("return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector)


def click_and_wait(browser, button_id):
    """Returns each request's row."""
    button = browser.find_element(By.ID, button_id)
    button.click()
    wait_until(button.is_enabled, "the heavy requests to end")
    return texts(browser, "#requests li")


def test_one_click_causes_a_503_and_shows_why(gate, browser):
    gate.root = DEMO / "www"
    gate.start(f"server.name=demo-{gate.port}", config=(DEMO / "phpgate.ini").read_text())
    browser.get(gate.url())
    wait_until(lambda: texts(browser, "#level") == ["normal"], "the first reading")

    for _ in ("while the page's cost is unknown", "once it has been learnt"):
        rows = click_and_wait(browser, "storm")
        assert {row[:3] for row in rows} == {"200", "503"}, rows
        assert all(re.search(r"Phpgate-Reason: \w+\s+Retry-After: \d+", row) for row in rows if row.startswith("503"))
        assert "of its 256" in browser.find_element(By.ID, "why").text

    [row] = click_and_wait(browser, "single")
    assert "PHP held 60 MB" in row
    # The console has a line for each failed request, so this also shows that no light page failed.
    assert [entry for entry in browser.get_log("browser") if "heavy.php" not in entry["message"]] == []
    browser.get("about:blank")

"""The main paths in Firefox, through Selenium. .ci/services/firefox.sh installs what they need."""

import os
import shutil

import pytest

import shiftmap
from shiftmap.api.scenarios import load_scenario
from tests.notebook.lab import serving
from tests.server.serving import FALLEN, RESULTS, SOUND

pytestmark = pytest.mark.heavy

_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    # Whatever else it would fetch finds no name but this machine's, and no proxy.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
}
_DROP = """
    const dataTransfer = new DataTransfer();
    for (const [name, text] of arguments[0]) dataTransfer.items.add(new File([text], name));
    const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
    document.querySelector("h1").dispatchEvent(drop);
"""
_FIND_FORM = """
    const parts = [...document.querySelectorAll(".jp-OutputArea *")];
    return parts.find((part) => part.shadowRoot)?.shadowRoot;
"""


@pytest.fixture(scope="module")
def firefox():
    if not (driver := os.environ.get("SHIFTMAP_TEST_GECKODRIVER")):
        pytest.skip("needs SHIFTMAP_TEST_GECKODRIVER")
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    options.add_argument("-headless")
    for name, value in _PREFERENCES.items():
        options.set_preference(name, value)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SE_AVOID_STATS", "true")
        patch.setenv("SE_OFFLINE", "true")
        with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
            browser.set_window_size(1280, 900)
            browser.implicitly_wait(30)
            yield browser


def find(browser, selector):
    return browser.find_element("css selector", selector)


def press(browser, selector):
    """Press a button of the form, and give the headline of the report that follows."""
    from selenium.webdriver.support.wait import WebDriverWait

    before = browser.current_url.partition("?")[0]
    find(browser, selector).click()
    WebDriverWait(browser, 30).until(
        lambda _: (
            "/reports/" in browser.current_url
            and not browser.current_url.startswith(before + "#")
            and browser.current_url != before
        )
    )
    find(browser, '.browser[aria-busy="false"]')
    return find(browser, "h1").text.strip()


def open_item(browser):
    """Open the second of the regressions, and give the text that is shown for it."""
    find(browser, ".matrix a.bad").click()
    find(browser, '.browser[aria-busy="false"] [role=option]:nth-child(2)').click()
    find(browser, '[role=option]:nth-child(2)[aria-selected="true"]')
    return find(browser, ".detail .outputs").text


def test_chosen_files_are_compared_swapped_and_still_there_after_back(firefox, server, tmp_path):
    paths = [tmp_path / "candidate.csv", tmp_path / "current.csv"]
    for path, text in zip(paths, (FALLEN, SOUND), strict=True):
        path.write_text(text)
    firefox.get(server.url)
    find(firefox, "input[name=file]").send_keys("\n".join(map(str, paths)))
    assert press(firefox, ".primary").startswith("Worse: candidate")
    find(firefox, "[name=margin]").send_keys("7")
    assert press(firefox, "[name=swap]").startswith("Better: current")
    firefox.back()
    find(firefox, "#result:not([inert])")
    assert find(firefox, "h1").text.strip().startswith("Worse: candidate")
    assert find(firefox, "[name=margin]").get_property("value") == ""
    firefox.back()
    find(firefox, "form:not(.card) [name=keep]")
    assert press(firefox, ".primary").startswith("Worse: candidate")


def test_dropped_files_lead_to_their_items(firefox, server):
    firefox.get(server.url)
    firefox.execute_script(_DROP, [["new.csv", FALLEN], ["prod.csv", SOUND]])
    find(firefox, ".chosen bdi")
    assert press(firefox, ".primary").startswith("Worse: new")
    assert "8" in open_item(firefox)


def test_a_saved_report_opens_its_items_from_disk(firefox, tmp_path):
    shiftmap.compare(RESULTS).save(path := tmp_path / "report.html")
    firefox.get(path.as_uri())
    assert "wrong" in open_item(firefox)


def test_a_spec_is_built_and_saved_in_jupyterlab(firefox, tmp_path):
    from selenium.webdriver import Keys
    from selenium.webdriver.support.wait import WebDriverWait

    def type_in(label, *keys):
        find(form, f'.builder[aria-busy="false"] [aria-label="{label}"]').send_keys(*keys)

    with serving(tmp_path) as lab:
        cell = "from shiftmap.builder import Builder\nBuilder('Send the logs')"
        firefox.get(lab.write("firefox.ipynb", cell))
        WebDriverWait(firefox, 90).until(
            lambda _: (
                "(ipykernel) | Idle" in find(firefox, "body").text
                and firefox.execute_script('return !document.querySelector("#jupyterlab-splash")')
            )
        )
        find(firefox, '[data-command="notebook:run-cell-and-select-next"]').click()
        form = WebDriverWait(firefox, 90).until(lambda _: firefox.execute_script(_FIND_FORM))
        type_in("Prompt", Keys.END, Keys.SHIFT, Keys.LEFT * 4)
        type_in("Name of the new variable", "data", Keys.ENTER)
        type_in("New value of data", "keys", Keys.ENTER)
        type_in("File", Keys.CONTROL, "a")
        type_in("File", "mine.yaml", Keys.CONTROL, "s")
        WebDriverWait(firefox, 30).until(lambda _: (lab.folder / "mine.yaml").exists())
        spec = load_scenario(lab.folder / "mine.yaml").to_dict()
    assert (spec["prompt"], spec["slots"]) == ("Send the {data}", {"data": ["logs", "keys"]})

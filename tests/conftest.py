import gc
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from uncalibrated import no_folds, unobserved_protocols

gc.set_threshold(100_000)  # With the libraries loaded, collecting at Python's own pace takes much of the suite's time.

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data and right answers beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data is not beside the checkout")
    return folder


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("the page and the sheet are not tried in a browser: there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens what a method writes, on a phone. The page must raise no error and ask for nothing else."""
    context, faults = browser.new_context(viewport={"width": 360, "height": 640}, has_touch=True), []

    def open_page(write, **options):
        write(path := tmp_path / f"page-{len(context.pages)}.html", **options)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def without_folds():
    """For a module whose tests are of something else than calibration."""
    with no_folds():
        yield


@pytest.fixture(scope="module")
def frozen_once():
    """Protocols are as ever, calibration and all, but are not frozen again for each fold to be `observed`."""
    with unobserved_protocols():
        yield


@pytest.fixture
def blank_figures(monkeypatch):
    """A report's figures are plotted, but neither laid out nor rendered, which is most of a small report's work."""
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, image, **options: image.write(b"<svg/>"))

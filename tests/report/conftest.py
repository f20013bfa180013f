from contextlib import ExitStack

import pytest

from cronium_lint.base.settings import Settings
from tests.report.viewing import serving_page


@pytest.fixture
def listen(world):
    """Serves the world's ledger on the test's clock, and gives the URL."""
    with ExitStack() as stack:

        def start(**options):
            ledger = stack.enter_context(world.ledger())
            return stack.enter_context(serving_page(ledger, Settings(), **options))

        yield start


@pytest.fixture
def page(browser):
    """Fails the test if the browser complains, as it does of anything that the CSP blocks."""
    complaints = []
    with browser.new_page() as page:
        page.on("console", lambda message: complaints.append(message.text))
        yield page
    assert complaints == []

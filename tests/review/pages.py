"""Actions and assertions on an open report."""


def download_decisions(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save decisions.csv").click()
    assert download.value.suggested_filename == "decisions.csv"
    return download.value.path()


def assert_views_are_valid(page, routes):
    """Each view fits a phone's width, and has no injected markup or unformatted value."""
    page.set_viewport_size({"width": 360, "height": 740})
    for route in routes:
        page.open_route(route)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, route
        assert page.locator("main script, main img[src=x], [role=alert]").count() == 0
        assert not {"undefined", "NaN", "null", "false"} & set(page.inner_text("main").split())

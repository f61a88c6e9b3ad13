"""What must hold on every page: others' text stays text, a phone is wide enough, and script and mouse are optional."""

import json
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from support import OPERATOR_KEY, follow, press

MARKUP = "\"'></textarea></title></pre><i id=injected>x</i><script>throw 1</script>"


@pytest.fixture
def addresses(server, endpoint):
    """Pages that quote MARKUP, which a model, a caller, an endpoint and a tool's author put wherever they could."""
    properties = {MARKUP: {"type": "string", "description": MARKUP}, "choice": {"enum": [MARKUP]}}
    endpoint.replies["/find"] = (200, {"found": MARKUP, MARKUP: 1}, {"X-Note": MARKUP})
    endpoint.replies["/book"] = (500, {"error": MARKUP}, {})
    find = endpoint.tool("find", properties, "GET", MARKUP, response={"vars": {"found": "found"}})
    book = endpoint.tool("book", {**properties, "for": {"const": "{{found}}"}}, description=MARKUP)
    server.configure(find, book, agents={MARKUP: ["find", "book"]})
    tenant = server.api("POST", "/v1/tenants", {"name": MARKUP})["id"]
    details = dict.fromkeys(["call_id", "agent", "from_number", "to_number", "origin_domain", "jurisdiction"], MARKUP)
    server.api("POST", "/v1/calls", {**details, "vars": {MARKUP: MARKUP}, "metadata": {MARKUP: MARKUP}})
    arguments = {MARKUP: MARKUP, f"other {MARKUP}": 1}
    tool_calls = [("find", MARKUP), ("find", arguments), (MARKUP, {}), ("book", arguments)]
    results = [server.dispatch(name, given, call_id=MARKUP, tool_call_id=MARKUP) for name, given in tool_calls]
    assert server.dispatch("book", arguments, call_id=MARKUP, tool_call_id=f"2 {MARKUP}")["replayed"]
    quoted = quote(MARKUP, safe="")
    pages = [
        *["calls", f"calls?q={quoted}", f"calls?q=no{quoted}", f"call?id={quoted}"],
        *["dispatches", f"dispatches?name={quoted}&call_id={quoted}"],
        *(f"dispatches/{result['dispatch_id']}" for result in results),
        *["tools", f"tools?q={quoted}", "tools/find", "tools/find/try", "tools/find/edit", "tool-file"],
        *["tenants", f"tenants/{tenant}"],
    ]
    return ["/", f"/?period={quoted}", *(f"/console/{page}" for page in pages)]


def assert_markup_is_text(page):
    assert "id=injected" in page.content(), page.url
    assert page.locator("#injected, body script").count() == 0, page.url


def test_markup_in_every_field_stays_text(page, addresses):
    for address in addresses:
        page.goto(address)
        assert_markup_is_text(page)

    for address, button in [
        ("tools/find/try", "Send the request"),
        ("new-tool", "Save"),
        ("tenants", "Create the tenant"),
    ]:
        page.goto(f"/console/{address}")
        for field in page.locator("main form[method=post] :is(input, textarea):visible").all():
            field.fill(MARKUP)
        press(page, button)
        assert_markup_is_text(page)

    page.goto("/console/import")
    tools = [{"type": "custom", "name": MARKUP, "description": MARKUP, "url": "http://127.0.0.1/"}, {"type": MARKUP}]
    export = json.dumps({"general_tools": tools}).encode()
    page.get_by_label("File").set_input_files({"name": "x.json", "mimeType": "text/plain", "buffer": export})
    press(page, "Read the file")
    assert_markup_is_text(page)


def test_no_page_is_wider_than_a_phone(visit, server, addresses):
    page = visit(server.url, viewport={"width": 360, "height": 740}, color_scheme="dark")
    for address in [*addresses, "/console/settings", "/console/import"]:
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address


def test_a_tool_is_mended_and_tried_without_script(visit, server, endpoint):
    page = visit(f"{server.url}/console/new-tool", java_script_enabled=False)
    page.get_by_role("textbox").fill(json.dumps(endpoint.tool("book", timeout="soon"), indent=1))
    press(page, "Check")
    expect(page.locator("#copy mark")).to_have_text('"soon"')
    page.get_by_role("textbox").fill(json.dumps(endpoint.tool("book")))
    press(page, "Save")
    follow(page, "Try it")
    press(page, "Send the request")
    expect(page.locator("#result .badge")).to_have_text("ok")


def test_the_keyboard_is_enough(visit, server, endpoint):
    server.configure(endpoint.tool("book"))
    server.dispatch("book", call_id="c-1")
    page = visit(f"{server.url}/console/calls", key=None)
    expect(page.get_by_label("API key")).to_be_focused()
    for keys, text in [([], OPERATOR_KEY), (["Tab", "Enter", "Tab"], "c-1")]:
        for key in keys:
            page.keyboard.press(key)
        page.keyboard.type(text)
        with page.expect_navigation(url=lambda url: not url.endswith("/calls#main")):
            page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("Call c-1")

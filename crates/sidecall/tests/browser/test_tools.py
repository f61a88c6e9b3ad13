"""Writing, importing and trying tools."""

import json

from playwright.sync_api import expect

from support import follow, press


def test_the_editor_marks_mistakes_as_they_are_typed_and_keeps_masked_values(page, server, endpoint):
    text = f"""type: function
function:
  name: book
  parameters:
    type: object
    properties:
      source: {{const: phone}}
      guests: {{type: integer}}
endpoint:
  url: {endpoint.url}/book
  headers: {{X-Api-Key: a-secret-of-the-tool}}
timout: 5
"""
    follow(page, "Tools")
    follow(page, "New tool")
    editor = page.get_by_role("textbox")
    editor.fill(text)
    expect(page.locator("#copy mark")).to_have_text("timout")
    expect(page.locator("#verdict")).to_contain_text("`timeout`")
    press(page, "Save")
    page.get_by_role("button", name="Line 12").click()
    expect(editor).to_be_focused()
    assert editor.evaluate("area => area.selectionStart") == text.index("timout")
    editor.fill(text.replace("timout", "timeout"))
    expect(page.locator("#verdict")).to_contain_text("No mistakes")
    assert server.api("GET", "/v1/tools") == {"tools": []}
    press(page, "Save")
    expect(page.locator("#offered pre")).to_contain_text("guests")
    expect(page.locator("#offered pre")).not_to_contain_text("source")
    follow(page, "anthropic")
    expect(page.locator("#offered pre")).to_contain_text("input_schema")

    follow(page, "Definition")
    assert "a-secret-of-the-tool" not in page.content()
    editor.fill(editor.input_value().replace("timeout: 5", "timeout: 7"))
    press(page, "Save")
    expect(page.locator(".details")).to_contain_text("7 s")
    server.dispatch("book")
    assert endpoint.seen[0]["headers"]["X-Api-Key"] == "a-secret-of-the-tool"

    follow(page, "Definition")
    press(page, "Delete…")
    press(page, "Delete the tool")
    expect(page.get_by_text("No tools yet")).to_be_visible()


def test_the_whole_file_can_be_edited(page, server, endpoint):
    server.configure(endpoint.tool("book"))
    follow(page, "Tools")
    follow(page, "Whole tool file")
    editor = page.get_by_role("textbox")
    editor.fill(editor.input_value() + "\nretention_days: 7\n")
    press(page, "Save")
    assert server.api("GET", "/v1/config")["retention_days"] == 7


def test_tools_from_a_config_file_are_read_only(launch, visit, endpoint, tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps([endpoint.tool("book")]))
    page = visit(launch("serve", "--config", "tools.json").url)
    follow(page, "Tools")
    expect(page.get_by_role("link", name="New tool")).to_have_count(0)
    follow(page, "book")
    follow(page, "Definition")
    expect(page.get_by_role("textbox")).not_to_be_editable()
    expect(page.locator("main").get_by_role("button")).to_have_count(0)


def test_an_import_shows_its_report_and_asks_for_secrets_before_it_saves(page, server, endpoint):
    server.configure(endpoint.tool("kept"))
    hours = {"type": "custom", "name": "hours", "url": f"{endpoint.url}/hours", "headers": {"X-Api-Key": "k-123"}}
    export = json.dumps({"general_tools": [hours, {"type": "end_call", "name": "hang_up"}]}).encode()
    page.goto("/console/import")
    page.get_by_label("File").set_input_files({"name": "x.json", "mimeType": "text/plain", "buffer": b"{}"})
    press(page, "Read the file")
    expect(page.get_by_role("alert")).to_contain_text("holds no tool definition")

    page.get_by_label("File").set_input_files({"name": "retell.json", "mimeType": "text/plain", "buffer": export})
    press(page, "Read the file")
    expect(page.locator("h1")).to_contain_text("1 tool from Retell")
    expect(page.locator("#report")).to_contain_text("hang_up")
    assert len(server.api("GET", "/v1/tools")["tools"]) == 1
    for field in page.locator("#secrets textarea").all():
        field.fill("typed-into-the-console")
    press(page, "Save the tools")
    expect(page.locator("tbody .name")).to_have_text(["kept", "hours"])
    server.dispatch("hours")
    assert endpoint.seen[0]["headers"]["X-Api-Key"] == "typed-into-the-console"


def test_the_try_form_is_made_from_the_schema_and_really_sends(page, server, endpoint):
    properties = {
        "note": {"type": "string"},
        "guests": {"type": "integer", "maximum": 8},
        "day": {"enum": ["friday", "sunday"]},
        "outside": {"type": "boolean"},
        "wishes": {"type": "array"},
        "unused": {"type": "string"},
        "caller": {"const": "{{call.from_number}} as {{customer}} in turn {{call.turn}}"},
    }
    server.configure(endpoint.tool("book", properties))
    follow(page, "Tools")
    follow(page, "Try book")
    expect(page.locator(".notice")).to_contain_text(f"This really sends POST {endpoint.url}/book")
    typed = {"note": "007", "guests": "9", "wishes": '["quiet"]', "customer": "C-1", "From number": "+1", "Turn": "4"}
    for label, text in typed.items():
        page.get_by_label(label).fill(text)
    page.get_by_label("day").select_option("sunday")
    page.get_by_label("outside").select_option("false")
    press(page, "Send the request")
    expect(page.locator("#result")).to_contain_text("invalid_arguments")

    page.get_by_label("guests").fill("2")
    press(page, "Send the request")
    expect(page.locator("#result pre")).to_have_text('{ "done": true }')
    sent = {"note": "007", "guests": 2, "day": "sunday", "outside": False, "wishes": ["quiet"]}
    assert [request["body"] for request in endpoint.seen] == [{**sent, "caller": "+1 as C-1 in turn 4"}]
    follow(page, "See the request and response")
    expect(page.locator(".attempt")).to_contain_text("+1 as C-1")

"""Keys, secrets, rotation, notifications and tenants."""

from playwright.sync_api import expect

from support import follow, press, wait_until


def test_a_key_is_shown_once_and_its_session_dies_with_it(page, server, visit):
    follow(page, "Settings")
    page.get_by_label("Scope").select_option("manage")
    press(page, "Create a key")
    key = page.locator(".secret").inner_text()
    manager = visit(server.url, key=key)
    expect(manager.get_by_role("navigation", name="Sections")).not_to_contain_text("Tenants")

    follow(page, "Settings")
    assert key not in page.content()
    press(page, "Revoke…")
    press(page, "Revoke the key")
    manager.reload()
    expect(manager.locator("h1")).to_have_text("Sign in")
    press(page, "Sign out")
    page.goto("/console/settings")
    expect(page.locator("h1")).to_have_text("Sign in")


def test_secrets_are_set_never_shown_and_deleted(page, server, endpoint):
    follow(page, "Settings")
    secrets = page.locator("#secrets")
    secrets.get_by_label("Name").fill("BOOKING_KEY")
    secrets.get_by_label("Value").fill("typed-into-the-console")
    press(page, "Set the secret")
    assert "typed-into-the-console" not in page.content()
    server.configure(endpoint.tool("book", endpoint={"headers": {"X-Api-Key": "${BOOKING_KEY}"}}))
    server.dispatch("book")
    assert endpoint.seen[0]["headers"]["X-Api-Key"] == "typed-into-the-console"

    server.configure()
    press(secrets, "Delete…")
    press(page, "Delete the secret")
    expect(secrets).not_to_contain_text("BOOKING_KEY")


def test_rotation_shows_the_new_secret_once(page, server):
    server.api("POST", "/v1/signing-secret/rotate")
    follow(page, "Settings")
    press(page, "Rotate…")
    press(page, "Rotate the secret")
    secret = page.locator(".secret").inner_text()
    assert len(secret) >= 32
    follow(page, "Settings")
    expect(page.locator("#signing")).to_contain_text("signed with both")
    assert secret not in page.content()


def test_a_receiver_is_added_and_shows_how_delivery_goes(page, server, endpoint):
    endpoint.replies["/events"] = (503, {}, {})
    server.configure(endpoint.tool("book"))
    follow(page, "Settings")
    receivers = page.locator("#notifications")
    receivers.get_by_label("URL").fill(f"{endpoint.url}/events")
    receivers.get_by_label("Signing secret").fill("the-receiver's-own-secret")
    press(page, "Add the receiver")
    server.dispatch("book")
    wait_until(lambda: page.reload() and "503" in receivers.inner_text())
    expect(receivers.locator(".badge")).to_have_text("failing")
    del endpoint.replies["/events"]
    wait_until(lambda: page.reload() and receivers.locator(".badge").inner_text() == "delivered")

    press(receivers, "Remove…")
    press(page, "Remove the receiver")
    expect(receivers).not_to_contain_text("/events")


def test_the_operator_creates_switches_to_changes_and_deletes_a_tenant(page, server, endpoint):
    server.configure(endpoint.tool("of_the_default_tenant"))
    follow(page, "Tenants")
    page.get_by_label("Name").fill("Trattoria")
    press(page, "Create the tenant")
    key = page.locator(".secret").first.inner_text()
    assert server.api("GET", "/v1/tools", key=key) == {"tools": []}

    follow(page, "Tenants")
    press(page.get_by_role("row", name="Trattoria"), "Switch to it")
    expect(page.locator(".tenant")).to_contain_text("Trattoria")
    follow(page, "Tools")
    expect(page.get_by_text("No tools yet")).to_be_visible()

    follow(page, "Tenants")
    follow(page, "Trattoria")
    page.get_by_label("Dispatches a second").fill("7")
    page.get_by_label("Allowed addresses").fill("127.0.0.1")
    press(page, "Save")
    tenant = next(each for each in server.api("GET", "/v1/tenants")["tenants"] if each["name"] == "Trattoria")
    assert (tenant["limits"]["per_second"], tenant["allow"]) == (7, ["127.0.0.1"])

    follow(page, "Trattoria")
    press(page, "Delete…")
    press(page, "Delete the tenant")
    expect(page.locator("body")).not_to_contain_text("Trattoria")
    follow(page, "Tools")
    expect(page.locator("tbody .name")).to_have_text("of_the_default_tenant")

"""From the overview to one request's bytes."""

import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from support import follow, press, wait_until


def test_empty_pages_say_what_to_do(page):
    for link, advice in [
        ("Overview", "Start with a tool"),
        ("Calls", "POST /v1/calls"),
        ("Dispatches", "POST /v1/dispatch"),
        ("Tools", "import yours"),
    ]:
        follow(page, link)
        expect(page.locator(".empty")).to_contain_text(advice)


def test_the_overview_puts_unknown_outcomes_and_open_circuits_before_its_charts(page, server, endpoint):
    endpoint.replies["/book"] = (500, {}, {})
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        down = endpoint.tool("down", retry="never", endpoint={"url": f"http://127.0.0.1:{deaf.getsockname()[1]}/"})
        server.configure(endpoint.tool("find", method="GET"), endpoint.tool("book"), down)
        for name in ["find"] * 3 + ["book", "made_up"] + ["down"] * 5:
            server.dispatch(name)

    page.reload()
    expect(page.locator("main section h2")).to_contain_text(
        ["Check these", "Open circuits", "All tools", "down", "find", "book", "Other"]
    )
    expect(page.locator("#circuits a")).to_have_text("down")
    for period in ["1 hour", "30 days", "24 hours"]:
        follow(page, period)
        expect(page.locator(".total .figures dd")).to_have_text(["10", "3", "6", "1"] + [re.compile(r"\d m?s")] * 3)
        expect(page.locator(".total .bar.failed")).to_be_visible()
        expect(page.locator(".total .line.p95")).to_have_attribute("d", re.compile("^M"))
    follow(page.locator("#unknown"), "book")
    expect(page.get_by_text("This may or may not have happened")).to_be_visible()


def test_a_call_shows_its_variables_cancel_late_result_and_replay(page, server, endpoint):
    endpoint.replies["/find"] = (200, {"id": "C-1"}, {})
    endpoint.replies["/book"] = (201, {"booking": "B-7"}, {})
    endpoint.gates["/book"] = gate = threading.Event()
    find = endpoint.tool("find", method="GET", response={"vars": {"customer": "id"}})
    server.configure(find, endpoint.tool("book", {"for": {"const": "{{customer}}"}}))
    server.api("POST", "/v1/calls", {"call_id": "c-1", "from_number": "+12025550123"})
    server.dispatch("find", call_id="c-1")
    endpoint.replies["/find"] = (200, {"id": "C-2"}, {})
    server.dispatch("find", call_id="c-1")
    with ThreadPoolExecutor() as background:
        booking = background.submit(server.dispatch, "book", call_id="c-1", tool_call_id="first")
        wait_until(lambda: len(endpoint.seen) == 3)
        server.api("POST", "/v1/calls/c-1/cancel", {"tool_call_id": "first"})
        assert booking.result()["outcome"] == "unknown"

    follow(page, "Calls")
    page.get_by_label("Call id or phone number").fill("1 (202) 555-0123")
    press(page, "Search")
    follow(page, "c-1")
    entries = page.locator(".timeline > li")
    expect(entries.nth(1)).to_contain_text('customer = "C-2" (was "C-1")')
    expect(entries.nth(2).locator("dt")).to_have_text(["Asked", "Used", "Cancelled", "Running"])

    gate.set()
    assert server.dispatch("book", call_id="c-1", tool_call_id="second")["replayed"]
    expect(entries.nth(2).locator("dt")).to_have_text(["Asked", "Used", "Cancelled", "Late result", "Replayed"])
    follow(page, "book")
    expect(page.locator("#told pre")).to_contain_text(["may or may not have gone through", "B-7"])

    follow(page, "Calls")
    page.get_by_label("Call id or phone number").fill("c-1")
    press(page, "Search")
    expect(page.locator("h1")).to_contain_text("Call c-1")


def test_a_timeline_does_not_claim_that_the_model_heard_what_it_did_not(page, server, endpoint):
    server.configure(endpoint.tool("greet", on_call_start=True), endpoint.tool("mail", background=True))
    server.api("POST", "/v1/calls", {"call_id": "c-1"})
    server.dispatch("mail", call_id="c-1")
    page.goto("/console/call?id=c-1")
    expect(page.locator(".timeline dt")).to_have_text(["Started", "Result", "Asked", "Told", "Result"])
    expect(page.locator(".timeline")).to_contain_text("Only that it was accepted")


def test_a_dispatch_shows_the_wire_and_a_write_is_resent_only_when_confirmed(page, server, endpoint):
    secret = {"headers": {"X-Api-Key": "a-secret-of-the-tool"}}
    server.configure(endpoint.tool("book", {"guests": {"type": "integer"}}, endpoint=secret))
    first = server.dispatch("book", {"guests": "3", "colour": "red"})["dispatch_id"]

    page.goto(f"/console/dispatches/{first}")
    expect(page.locator("#arguments pre")).to_have_text(
        ['{ "guests": "3", "colour": "red" }', f'POST {endpoint.url}/book {{ "guests": 3 }}']
    )
    expect(page.locator(".notice")).to_contain_text("colour")
    expect(page.locator(".waterfall th")).to_have_text(["DNS", "Connect", "TLS", "Wait", "Read"])
    expect(page.locator(".waterfall .wait")).to_be_visible()
    expect(page.locator(".attempt")).to_contain_text("x-api-key", ignore_case=True)
    assert "a-secret-of-the-tool" not in page.content()

    press(page, "Resend…")
    follow(page, "Go back")
    assert len(endpoint.seen) == 1
    press(page, "Resend…")
    press(page, "Send it again")
    expect(page.get_by_role("link", name=first)).to_be_visible()
    assert [request["body"] for request in endpoint.seen] == [{"guests": 3}] * 2


def test_the_list_is_live_keeps_its_filter_and_has_older_pages(page, server, endpoint):
    server.configure(endpoint.tool("find", method="GET"))
    for _ in range(51):
        server.dispatch("find")
    follow(page, "Dispatches")
    follow(page, "Older")
    expect(page.locator("tbody tr")).to_have_count(1)
    follow(page, "find")
    press(page, "Resend")
    assert len(endpoint.seen) == 52

    follow(page, "Dispatches")
    page.get_by_label("Outcome").select_option("failed")
    press(page, "Filter")
    expect(page.get_by_text("No dispatch matches")).to_be_visible()
    server.dispatch("made_up")
    server.dispatch("find")
    expect(page.locator("tbody .name")).to_have_text(["made_up"])


def test_the_demo_prints_a_link_that_opens_its_call(launch, visit):
    demo = launch("demo")
    link = next(found[0] for line in demo.output if (found := re.search(r"http://\S+/console/\S+", line)))
    page = visit(link, key=None)
    expect(page.locator("h1")).to_contain_text("Call demo")
    expect(page.locator(".timeline")).to_contain_text("Replayed")

"""The page in Chromium, against a real server."""

# ruff: noqa: F811

import io
import json
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from structgen.review.opening import open_review
from structgen.review.serving import ReviewServer
from tests.cli.running import in_scratch_folder, write  # noqa: F401
from tests.documents.pdf_files import pdf, placed
from tests.integration.server.test_playground_page import MARKUP, browser, pytestmark  # noqa: F401
from tests.review.reviewing import extract, receipt, written  # noqa: F401


@pytest.fixture
def visit(browser, extract):
    """Extracts, and opens the page. No test may see an uncaught error, a breach of the policy or another address."""
    faults, servers = [], []
    with ExitStack() as stack:

        def visit():
            if not servers:
                extract()
                session = stack.enter_context(open_review(Path("out.jsonl"), notify=print))
                servers.append(stack.enter_context(ReviewServer(session)))
                threading.Thread(target=servers[0].serve_forever, args=[0.05]).start()
                stack.callback(servers[0].shutdown)
            url = servers[0].url
            page = stack.enter_context(browser.new_context(viewport={"width": 1366, "height": 768})).new_page()
            page.on("pageerror", faults.append)
            page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
            # Chromium also logs each refusal, and those are meant.
            page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
            page.goto(url)
            return press(page)

        yield visit
    assert not faults


def press(page, *keys):
    """All at once, as a quick typist would, without waiting for the page."""
    for key in keys:
        page.keyboard.type(key[1:-1]) if key.startswith("<") else page.keyboard.press(key)
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    return page


def place(page):
    return page.locator("#source").inner_text(), page.locator("#rows [aria-selected=true] .name").inner_text()


def row_of(page, shop):
    expect(page.locator("#saved")).to_have_text("out.jsonl is up to date")
    return written()[shop]


def test_the_keyboard_takes_the_user_through_the_doubtful_values(visit):
    page = visit()
    assert place(page) == ("in/Cleo.txt", "total")
    expect(page.locator("mark.current")).to_have_text("10.00")
    expect(page.locator("mark[data-digit='1']")).to_have_text("7.50")
    assert place(press(page, "1")) == ("in/Cleo.txt", "date")
    assert place(press(page, "s", "ArrowDown", "Shift+ArrowRight", "Shift+ArrowRight", "Enter", "Enter")) == (
        "in/Bea.txt",
        "total",
    )
    assert place(press(page, "e", "<$8.25>", "Backspace", "Enter", "Enter", "x", "d")) == ("in/Al.txt", "date")
    assert (row_of(page, "Cleo")["total"], written()["Cleo"]["date"]) == (7.5, "2026-03-03")
    assert (written()["Bea"]["total"], written()["Bea"]["_confidences"]["/date"], written()["Al"]["total"]) == (
        8.2,
        1,
        None,
    )
    assert place(press(page, "u", "Control+z")) == ("in/Bea.txt", "date")
    assert (row_of(page, "Al")["total"], written()["Bea"]["_confidences"]["/date"]) == (10, 0.7)
    press(page, "Shift+Enter", "Shift+Enter", "Shift+Enter")
    expect(page.locator("#message")).to_contain_text("Every record is checked")
    expect(page.locator("#figures")).to_have_text("3 of 3 records checked · 0 doubtful")


def test_items_are_added_and_removed(visit):
    page = press(visit(), "j", "j", "1", "a", "<Cy>", "Enter", "k", "k", "x")
    assert row_of(page, "Cleo")["staff"] == ["Bo", "Cy"]
    press(page, "j", "j", "j", "a")
    expect(page.locator("#error")).to_contain_text("'item' is a required property")
    press(page, "/", "<cake>", "Enter", "Enter")
    press(page, "n", "g", "<cleo>", "Enter", *"jjjjjj", "x")
    assert (row_of(page, "Cleo")["lines"], written()["Cleo"]["_error"]) == ([{"item": "Cake", "price": None}], None)


def test_a_value_that_does_not_fit_stays_in_the_field_with_the_reason(visit):
    page = press(visit(), "e", "<lots>", "Enter")
    expect(page.get_by_role("status")).to_contain_text("lots")
    expect(page.get_by_label("The value of total")).to_be_focused()
    assert (place(press(page, "Escape")), Path("out.jsonl.corrections").exists()) == (("in/Cleo.txt", "total"), False)
    press(page, "?")
    expect(page.get_by_role("dialog")).to_contain_text("Accept the whole record")


def test_markup_stays_text_and_spans_count_characters(visit):
    write({"in/<b>Cleopatra.txt": f"Cleopatra 😀𝒳 {MARKUP}\n{'filler ' * 20_000}\n😀 {receipt('Zoë')}"})
    page = visit()
    assert place(page)[0] == "in/<b>Cleopatra.txt"
    expect(page.locator("mark.current")).to_have_text("10.00")
    press(page, "k", "k")
    expect(page.locator("#text")).to_contain_text(MARKUP)
    press(
        page,
        "/",
        "<zoë sto>",
        "Enter",
        "Shift+ArrowRight",
        "Shift+ArrowLeft",
        "Enter",
        "k",
        "k",
        "e",
        "<<img src=x>>",
        "Enter",
        "u",
    )
    assert (row_of(page, "Cleopatra")["shop"], page.locator("main img, main b").count()) == ("Zoë Stores", 0)


def rectangle(page, kind):
    return page.locator(f"#boxes .{kind}").first.bounding_box()


def test_a_value_is_marked_on_its_page_where_the_mouse_can_select_another(visit):
    write({"in/Cleopatra.pdf": pdf(placed(["Cleopatra"]), placed(*([line] for line in receipt("Di").splitlines())))})
    page = visit()
    expect(page.locator("#page-number")).to_have_text("2 of 2")
    page.wait_for_function("() => document.querySelector('#sheet img').naturalWidth")
    box = rectangle(page, "current")
    inside = {"x": box["x"] + 4, "y": box["y"] + 4, "width": box["width"] - 8, "height": box["height"] - 8}
    assert Image.open(io.BytesIO(page.screenshot(clip=inside))).convert("L").getextrema()[0] < 100
    other = rectangle(page, "candidate")
    page.mouse.click(other["x"] + other["width"] / 2, other["y"] + other["height"] / 2)
    expect(page.locator("#selected")).to_have_text("7.50")
    press(page, "Enter", "t")
    expect(page.locator("#text")).to_be_visible()
    assert (row_of(page, "Cleopatra")["total"], written()["Cleopatra"]["_boxes"]["/total"][0]["page"]) == (7.5, 2)


def test_the_mouse_selects_in_the_text(visit):
    page = visit()
    box = page.locator("mark.candidate").bounding_box()
    page.mouse.dblclick(box["x"] + box["width"] - 5, box["y"] + box["height"] / 2)
    page.get_by_role("button", name="Use these words").click()
    assert json.dumps(row_of(press(page), "Cleo")["total"]) == "7.5"


def test_two_tabs_see_each_others_corrections(visit):
    one, other = visit(), visit()
    press(other, "e", "<5>")
    press(one, "1", "e", "<2026-03-03>", "Enter")
    press(other, "Enter")
    expect(other.get_by_role("status")).to_contain_text("changed elsewhere")
    press(other, "k", "k", "e", "<Mine>", "Enter")
    expect(one.locator("#rows")).to_contain_text("Mine")
    assert [row_of(one, "Cleo")[key] for key in ("shop", "date", "total")] == ["Mine", "2026-03-03", 7.5]

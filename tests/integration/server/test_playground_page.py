"""The playground in Chromium, against real servers."""

import json
import random
import re
import shutil
from pathlib import Path

import jsonschema
import pytest
from playwright.sync_api import expect, sync_playwright

from structgen import Grammar
from tests.integration.server.clients import wait_until

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is missing. On Debian: apt-get install chromium")

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
FLAGS += ["--disable-gpu", "--no-first-run"]
PATIENCE_MS = 60_000
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>&amp;'


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running in this thread, so it must be gone before other modules' tests."""
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS) as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a server's page. No test may see an uncaught error, a breach of the policy or a request to elsewhere."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(PATIENCE_MS)

        def visit(url):
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("request", lambda request: request.url.startswith(f"{url}/") or faults.append(request.url))
            # Chromium also logs each 400, and those are meant.
            page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
            page.goto(url)
            return page

        yield visit
    assert not faults


@pytest.fixture
def page(visit, http):
    return settled(visit(http.url))


def settled(page):
    for pane in "#status", "#samples":
        expect(page.locator(pane)).to_have_attribute("aria-busy", "false")
    return page


def choose(page, name):
    page.get_by_role("radio", name=name, exact=True).check()


def write(page, kind, text):
    choose(page, kind)
    page.get_by_role("textbox", name=kind).fill(text)
    settled(page)


def run(page):
    """Returns the text of the tokens."""
    page.keyboard.press("Control+Enter")
    expect(page.locator("#tokens")).to_have_attribute("aria-busy", "false")
    return page.locator("#tokens").text_content()


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def focused(page):
    return page.evaluate("document.activeElement.id || document.activeElement.name")


def test_a_first_visit_shows_a_schema_at_work_on_a_trained_model(visit, serve, model):
    page = settled(visit(serve(model, alias="small")))
    schema = page.locator("#source").input_value()
    expect(page.locator("#model")).to_have_text("small")
    assert texts(page, "#gbnf") == [Grammar.from_json_schema(schema, whitespace=model.whitespace).to_gbnf()]
    samples = texts(page, "#samples li")
    page.get_by_role("button", name="Draw again").click()
    assert texts(settled(page), "#samples li") != samples

    for text in [*samples, run(page)]:
        jsonschema.validate(json.loads(text), json.loads(schema))
    assert texts(page, "#outcome") == ["Complete, and valid."]
    assert "size" in texts(page, "#tokens .forced")
    assert f"wrote {page.locator('#tokens .token').count()}," in page.locator("#usage").text_content()
    page.locator("#tokens .sampled").last.click()
    assert page.get_by_role("table", name="With the mask").get_by_role("row").count() > 1
    assert page.get_by_role("table", name="Without the mask").get_by_role("row").count() == 1


def test_every_example_compiles_and_has_samples(page):
    for kind in texts(page, "#kinds label"):
        choose(page, kind)
        for name in texts(page, "#presets label"):
            choose(page, name)
            assert texts(settled(page), "#status .fault, #gbnf .placeholder, #samples .placeholder") == []
            assert len(texts(page, "#samples li")) == 4


def test_a_fault_is_marked_where_it_stands_and_its_message_leads_there(page):
    for kind, text, place, marked in [
        ("JSON Schema", '{\n  "type": object\n}', "Line 2, column 11", "object"),
        ("JSON Schema", '{"properties": {"a/b": {\n  "type": "text"}}}', "Line 2, column 3", '"type": "text"'),
        ("JSON Schema", '{"anyOf": [{"enum": ["]"]}, {"minimum": "1"}]}', "Line 1, column 30", '"minimum": "1"'),
        ("Regex", "🌊🌊a)b", "Line 1, column 4", ")"),
        ("GBNF", 'root ::= "a" rest\nrest ::= "b" no-such', "Line 2, column 14", "no-such"),
    ]:
        write(page, kind, text)
        assert texts(page, "#painted mark.fault") == [marked]
        assert page.locator("#painted .line").all_text_contents() == text.split("\n")
        page.locator("#status").get_by_role("button", name=place).click()
        assert focused(page) == "source"
        assert page.locator("#source").evaluate("it => it.value.slice(it.selectionStart, it.selectionEnd)") == marked
        expect(page.get_by_role("button", name="Copy")).to_be_disabled()
    write(page, "GBNF", 'root ::= "mended"')
    assert texts(page, "#painted mark, #status .fault") == []
    assert texts(page, "#samples li") == ["mended"] * 4


def test_the_coloured_copy_follows_any_edit(page):
    chance = random.Random(0)
    edits = ["\n".join(chance.choices(["", "a", '"b": 1,', "\t🌊 ["], k=chance.randint(1, 6))) for _ in range(300)]
    paint = """(source, edits) => edits.map((text) => {
        source.value = text;
        source.dispatchEvent(new Event("input"));
        return [...document.querySelectorAll("#painted .line")].map((line) => line.textContent).join("\\n");
    })"""
    assert page.locator("#source").evaluate(paint, edits) == edits


def test_the_gbnf_can_be_copied(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#gbnf").text_content()


def test_a_keyword_left_to_validation_is_marked(page):
    choose(page, "No repeats")
    assert texts(settled(page), "#painted mark.warning") == ['"uniqueItems": true']


def test_a_schema_reaches_the_server_as_it_was_written(page):
    # JavaScript would put these keys in another order, and round the number.
    written = '{"2": 9007199254740993, "1": 0}'
    write(page, "JSON Schema", f'{{"const": {written}}}')
    assert texts(page, "#samples li")[0] == written


def test_a_slow_answer_about_an_earlier_text_is_dropped(page):
    held = []
    page.route("**/playground/gbnf", lambda route: held.append(route), times=1)
    with page.expect_request("**/playground/gbnf"):
        page.locator("#source").fill('{"const": 1}')
    write(page, "JSON Schema", '{"const": 2}')
    held[0].fulfill(json={"gbnf": "stale", "no_gbnf": None, "unenforced": []})
    page.get_by_role("button", name="Draw again").click()
    assert texts(settled(page), "#gbnf") == ['root ::= "2"\n']


def test_tokens_tell_what_the_model_and_the_mask_each_did(page, script):
    script.wants("redblue", "redgreen")
    write(page, "Regex", "(red|blue)(green|true)END")
    assert run(page) == "redgreenEND"
    kinds = [texts(page, f"#tokens .{kind}") for kind in ["sampled", "overruled", "forced"]]
    assert kinds == [["red"], ["green"], ["END"]]
    assert texts(page, "#verdict") == ["The model wanted blue, which the mask forbids here. It took green instead."]
    assert texts(page, "#inspector .forbidden th") == ["blue"]
    assert texts(page, "#inspector .taken th") == ["green"]

    page.locator("#tokens").focus()
    for key, verdict in [
        ("ArrowRight", "END was forced"),
        ("ArrowRight", "END was forced"),
        ("Home", "red was the model’s own first choice"),
    ]:
        page.keyboard.press(key)
        assert page.locator("#verdict").text_content().startswith(verdict)
    page.get_by_role("button", name="Next overruled").press("Enter")
    assert page.get_by_role("option", selected=True).text_content() == "green"


def test_a_character_that_spans_tokens_is_shown_whole(page):
    write(page, "Regex", "🌊\n")
    assert run(page) == "🌊\n"
    page.get_by_role("option").first.click()
    assert texts(page, "#verdict .token") == ["\\xF0"]


def test_markup_stays_text_wherever_it_comes_from(visit, serve, script):
    script.wants(f"<think>{MARKUP}</think>{MARKUP}")
    page = settled(visit(serve(script.variant(template_tail="<think>"), alias=MARKUP)))
    page.locator("#max-tokens").fill("500")
    write(page, "Regex", re.escape(MARKUP))
    assert run(page) == MARKUP
    assert texts(page, "#model, #reasoning, #samples li") == [MARKUP] * 6
    write(page, "JSON Schema", json.dumps({"type": "<img src=x>"}))
    assert "<img src=x>" in page.locator("#status").text_content()
    assert page.locator("main img, body script").count() == 0
    assert page.title() == "structgen playground"


def test_the_browser_itself_refuses_to_parse_a_string_as_markup(browser, http):
    with browser.new_page() as page:
        page.goto(http.url)
        attempt = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
        assert page.evaluate(attempt) == "TypeError"


def test_a_run_says_how_it_ended(page, script):
    script.wants("a" * 50)
    page.locator("#max-tokens").fill("3")
    write(page, "Regex", r"a+\.")
    assert run(page) == "aa."
    assert "closed early" in page.locator("#outcome .warning").text_content()

    write(page, "Regex", "[0-9]{20}")
    assert run(page) == ""
    assert "the shortest valid output takes" in page.locator("#outcome .fault").text_content()

    write(page, "GBNF", "")
    assert (run(page), page.locator("#outcome .fault").count()) == ("", 1)


@pytest.mark.parametrize(
    ("last", "shown"), [('data: {"error": {"message": "It is invalid."}}\n\n', "It is invalid."), ("", "was lost")]
)
def test_a_stream_that_fails_is_not_called_valid(page, last, shown):
    def spoil(route):
        route.fulfill(response=(response := route.fetch()), body=response.text().replace("data: [DONE]\n\n", last))

    page.route("**/v1/chat/completions", spoil)
    write(page, "Regex", "red")
    assert run(page) == "red"
    assert shown in page.locator("#outcome .fault").text_content()


def test_tokens_arrive_while_the_model_writes_and_escape_frees_it(visit, serve, model):
    page = settled(visit(serve(model)))
    write(page, "Regex", "[0-9]{3000}")
    page.locator("#max-tokens").fill("3500")
    before = model.activity().decoded_tokens
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("option").nth(2)).to_be_visible()
    assert model.activity().running == 1
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    page.keyboard.press("Escape")
    assert texts(page, "#outcome") == ["Stopped. The output is not complete."]
    wait_until(lambda: not model.activity().running)
    assert model.activity().decoded_tokens - before < 3000


def test_tab_reaches_every_control_in_reading_order(page, script):
    script.wants("blue", "red")
    write(page, "Regex", "red|green")
    run(page)
    page.get_by_role("radio", name="Regex").focus()
    stops = []
    for _ in range(13):
        page.keyboard.press("Tab")
        stops.append(focused(page))
    left = ["preset", "reset", "source", "redraw", "samples", "copy", "gbnf"]
    assert stops == [*left, "prompt", "temperature", "max-tokens", "run", "tokens", "next-overruled"]


def test_edits_outlast_a_look_at_another_example_and_a_reload(page):
    choose(page, "GBNF")
    original = page.locator("#source").input_value()
    write(page, "GBNF", 'root ::= "mine"')
    page.locator("#prompt").fill("My prompt")
    choose(page, "Regex")
    choose(page, "GBNF")
    page.reload()
    assert texts(settled(page), "#samples li")[0] == "mine"
    assert page.locator("#prompt").input_value() == "My prompt"
    page.get_by_role("button", name="Undo my edits").click()
    assert page.locator("#source").input_value() == original


def test_edits_that_were_stored_as_version_1_are_opened(page):
    stored = Path(__file__).with_name("playground-v1.json").read_text("utf-8")
    page.evaluate("stored => sessionStorage.setItem('structgen-playground-v1', stored)", stored)
    page.reload()
    assert texts(settled(page), "#samples li")[0] == "mine"
    assert page.locator("#prompt").input_value() == "My prompt"


def test_the_page_asks_for_a_key_and_stores_it_nowhere(visit, serve, tiny):
    page = visit(serve(tiny, api_keys=["sesame"]))
    expect(page.locator("#key")).to_be_focused()
    page.keyboard.type("wröng 🔑\n")
    expect(page.locator("#key-note")).to_have_text("That key was refused.")
    page.keyboard.type("sesame\n")
    write(page, "Regex", "red")
    assert run(page) == "red"
    expect(page.locator("#key-form")).to_be_hidden()
    assert "sesame" not in page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie, location])")


def test_a_server_that_was_away_can_be_tried_again(page):
    page.route("**/playground/gbnf", lambda route: route.abort(), times=1)
    write(page, "JSON Schema", '{"const": 1}')
    assert "does not answer" in page.locator("#status .fault").text_content()
    page.get_by_role("button", name="Try again").click()
    assert texts(settled(page), "#samples li")[0] == "1"


def test_the_page_works_below_a_prefix(page, http):
    def proxy(route):
        assert route.request.url.startswith(f"{http.url}/llm/")
        route.fulfill(response=route.fetch(url=route.request.url.replace("/llm/", "/")))

    page.route("**/*", proxy)
    page.goto(f"{http.url}/llm/")
    write(page, "Regex", "red")
    assert (run(page), texts(page, "#samples li")[0]) == ("red", "red")


def test_nothing_spills_sideways_at_any_width(page):
    write(page, "Regex", "x" * 150)
    run(page)
    spilling = """() => [document.documentElement, ...document.querySelectorAll(".card, .answer, .editor, #samples")]
        .filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.className || it.id || it.tagName)"""
    for width, columns in (320, 1), (768, 1), (1000, 2), (1920, 2):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate(spilling) == []
        assert len({column.bounding_box()["x"] for column in page.locator(".column").all()}) == columns

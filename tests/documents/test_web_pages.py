import http.server
import random
import threading

import pytest

from structgen.documents.files import File
from structgen.documents.formats import InputFormat
from structgen.documents.reading import parsed, read_file
from structgen.documents.web_pages import html_text, read_web_page
from structgen.errors import InputError

LINKED = '<link rel="stylesheet" href="shop.css">'


def row(*cells):
    return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def table(*rows):
    return f"<table>{''.join(rows)}</table>"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<title>t</title><style>p{}</style><script>if (a<b) x()</script><!-- c -->seen", "seen"),
        ("A &amp; B:&nbsp;&euro;5", "A & B: €5"),
        ("No. <b>47</b>11\n  and <i> more</i>", "No. 4711 and more"),
        ("<h1>A</h1><p>b<br>c<br><br>d<div>e</div><ul><li>f<li>g</ul>", "A\n\nb\nc\n\nd\n\ne\nf\ng"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>after", "a  b\n1  2\n\nafter"),
        ("<tr><td><p>a</p></td>\n<td><div>b</div></td></tr><tr><td></td><td><p>2</p></td></tr>", "a  b\n2"),
        ("<tr><td><table><tr><td>a</td></tr><tr><td>b</td></tr></table></td></tr><tr><td>c</td></tr>", "a\nb\n\nc"),
        ("a<pre>b   1\nc   2</pre>d  e", "a\nb  1\nc  2\nd e"),
        ("<div>1<span hidden>x</div>2<div hidden></div>3", "1\n23"),
        ("$49<sup>99</sup>, <s>59</s><b>39</b>, 3<sup>rd</sup>, m<sup>2</sup>", "$49 99, 59 39, 3rd, m2"),
        ("rea&shy;der &#847;&zwnj;&nbsp;&#847;&zwnj;&nbsp;47&#8203;11 می&zwnj;شود", "reader 4711 می\u200cشود"),
        ('No.<input value="4711"><input type=hidden value=x><input type=checkbox value=y>', "No. 4711"),
        ("<select><option>10<option>20</select><textarea>a\nb</textarea>", "10\n20\na\nb"),
        ("<select><option>10<option selected>20</select>", "20"),
        ("<input type=radio>Yes <input type=radio checked>No", "Yes ☒ No"),
        ('<head><title/><script src="a.js"/></head><p>a<br/>b</p><div hidden=""/>c', "a\nb\n\nc"),
        ("<svg><desc>x</desc><text>1</text><text>2</text></svg>", "1\n2"),
        ("49<small>99</small> 1<img src=x>2 4<wbr>7", "49 99 1 2 47"),
        (f"a&#{'9' * 5000};&#xD800;&#0;<![x]>\0b", "a\ufffd\ufffd\ufffdb"),
        ("a.b/?x=1&amp;copy=2 &amp;lt;", "a.b/?x=1&copy=2 &lt;"),
        ("<ol start=7><li>a</ol>", "a"),
        ("<span style='font-size: 9pt'>1</span><b><span style='font-size: 9pt'>250</span></b>", "1250"),
        ("<div style='display: grid; grid-template-columns: 1fr 9em'><i>a</i><i>1</i><i>b</i><i>2</i>", "a  1\nb  2"),
        ("<Table><Row><Cell>2</Cell><Cell>19.98</Cell></Row><Row><Cell>1</Cell></Row></Table>", "2  19.98\n1"),
        pytest.param("<font size=2>a<br>" * 1500, "a\n" * 1499 + "a", id="fonts"),
        ("", ""),
    ],
)
def test_html_reads_as_a_browser_shows_it(html, text):
    assert html_text(html) == text


@pytest.mark.parametrize(
    "html",
    [
        "<div hidden><div>x</div>x<br>x</div>a",
        '<span style="color:red; DISPLAY : none !important">x</span>a',
        '<span style="mso-display:none">a</span>',
        '<body style="display:none">a',
        "<img hidden>a<input hidden value=x>",
        "<div><span hidden>x</div>a",
        "<div><table hidden><tr><td></div>x</table>a",
        "<p hidden><b>x<p>a",
        "<ul><li hidden>x<ul><li>x</ul><li>a</ul>",
        "<dl><dt hidden>x<dd>a</dl>",
        "<table><tr><td hidden>x<table><tr><td>x<td>x</table><td>a</table>",
        "<table><tr hidden><td>x<tr><td>a</table>",
        "<table><thead hidden><tr><th>x<tbody><tr><td>a</table>",
    ],
)
def test_what_is_hidden_is_left_out_and_no_more(html):
    assert html_text(html) == "a"


@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ("windows-1251", "cp1251", "Привет"),
        ("windows-1251", "utf-8", "Привет"),
        ("iso-8859-1", "cp1252", "€5 for Zoë"),
        ("utf-8", "cp1252", "Zoë"),
        ("gb2312", "gbk", "朱镕基"),
        ("shift_jis", "cp932", "①㈱"),
        ("klingon", "utf-16", "Zoë"),
        ("hex", "utf-8", "Zoë"),
    ],
)
def test_a_declared_charset_applies_where_a_page_is_not_unicode(declared, encoding, text):
    assert read_web_page(File(f'<meta charset="{declared}"><p>{text}'.encode(encoding), "t.html")).text == text


def test_a_page_keeps_its_own_charset_when_an_encoding_is_named_for_the_others():
    page = '<?xml version="1.0" encoding="koi8-r"?><p>Привет</p>'.encode("koi8-r")
    assert read_web_page(File(page, "t.xhtml", "cp1251")).text == "Привет"


def test_the_tags_stay_if_the_file_is_named_a_text():
    assert parsed(File(b"<p>a</p>", "t.html"), InputFormat.text).text == "<p>a</p>"


def test_a_named_encoding_comes_before_a_templates_latin_1():
    page = '<meta charset="ISO-8859-1"><p>Привет'.encode("cp1251")
    assert read_web_page(File(page, "t.html", "cp1251")).text == "Привет"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        (table(row("<p>Widget</p><p>blue</p>", "2", "9.99")), "Widget  2  9.99\nblue"),
        (table(row("No. 100<br>200 g", "<s>12.00</s><br>9.99", "EUR")), "No. 100  12.00  EUR\n200 g  9.99"),
        (table(row("<h3>a</h3>", "<ul><li>b</ul>", "<p style='margin: 2em'>1")), "a  b  1"),
        (table(row(table(row("Widget")), table(row("2", "9.99")))), "Widget  2  9.99"),
        (table(row("&nbsp;", table(row("a", "1"), row("b", "2")), "<img>")), "a  1\nb  2"),
        (table(row("Net<br>Total", "$10.00<br>$12.00")), "Net  $10.00\nTotal  $12.00"),
        (table(row("Number<br>4711", "Date<br>1 May")), "Number  Date\n4711  1 May"),
        (table(row("Acme<br>1 Elm<br>Oslo", "Zoë<br>2 Oak<br>Bern")), "Acme\n1 Elm\nOslo\n\nZoë\n2 Oak\nBern"),
        (table(row("Number<br>Date<br>Buyer", "4711<br>1 May<br>Acme")), "Number  4711\nDate  1 May\nBuyer  Acme"),
        (table(row("Plate<br>red<br>No. 7", "1", "5.00<br>with<br>19%")), "Plate  1  5.00\nred  with\nNo. 7  19%"),
        (table(row(table(row("Size", "M"), row("Colour", "red")), "9.99")), "Size  M  9.99\nColour  red"),
        (table(row("a" * 50, "1"), row("b", "2")), f"{'a' * 50}  1\nb  2"),
    ],
)
def test_a_row_is_a_line_unless_it_lays_out_the_page(html, text):
    assert html_text(html) == text


@pytest.mark.parametrize(
    "sheet",
    [
        ".x {display: none}",
        "p > SPAN:first-child, nav {DISPLAY: None}",
        ".x {visibility: hidden}",
        ".x {opacity: 0}",
        ".x {font-size: 0}",
        ".x {display: block; max-height: 0; overflow: hidden}",
        ".x {position: absolute; left: -9999px}",
        ".x {position: absolute; clip: rect(0, 0, 0, 0)}",
        "#y {display: none} .x {display: inline}",
        ".x {display: none !important} #y {display: inline}",
        ".x {display: inline} .x {display: none}",
        ".x {display: none} @media print {.x {display: inline}}",
        ".x {display: none} @media only screen and (max-width: 600px) {.x {display: inline}}",
        ".x {display: none} .x:hover {display: inline}",
        "@media screen and (min-width: 48em) {.x {display: none}}",
        "@media not print {.x {display: none}}",
        "@layer base {@media (width >= 48rem) {.md\\:off {display: none}}}",
        "<!-- a:-moz-odd {display: none} b::odd {top: 0} @odd; c {color} .x {display: /* so */ none} -->",
    ],
)
def test_what_a_style_sheet_hides_is_left_out(sheet):
    assert html_text(f'<style>{sheet}</style><p><span class="x md:off" id=y>x</span>a') == "a"


@pytest.mark.parametrize(
    "html",
    [
        "<style media=print>p {display: none}</style><p>a",
        "<style>p {display: none} @media (min-width: 768px) {p {display: block}}</style><p>a",
        "<style>p {display: none}</style><p style='display: block'>a",
        "<style>p::after, p::first-letter {display: none}</style><p>a",
        "<style>body {opacity: 0; visibility: hidden}</style>a",
        "<div style='font-size: 0'><p style='font: bold 13px/1 Arial'>a</div>",
        "<div style='font-size: 0'><table><tr><td>a</table></div>",
        f"{LINKED}<div style='font-size: 0'><p class=column>a</div>",
        "<p style='opacity: 0; animation: appear 1s forwards'>a",
        "<p style='height: 0'>a",
        "<style>p{display:none}@media(min-width:600px){p{display:block}}</style><p>a",
        "<style>p{display:none}@media all and (min-width:600px), print{p{display:block}}</style><p>a",
        "<div style='visibility: hidden'><b style='visibility: visible'>a</b></div><dialog>x</dialog>",
        "<span style='height: 0; overflow: hidden'>a</span>",
    ],
)
def test_what_a_screen_shows_in_the_end_is_read(html):
    assert html_text(html) == "a"


@pytest.mark.parametrize(
    ("sheet", "text"),
    [
        ("", "4999"),
        ("* {margin: 0; padding: 0} span {font-size: 11pt; color: red}", "4999"),
        ("span {display: block}", "49\n99"),
        ("span {display: table-cell}", "49  99"),
        ("span {display: inline-block}", "49 99"),
        ("div {display: flex}", "49  99"),
        ("div {display: flex; justify-content: space-between}", "49  99"),
        ("div {display: grid}", "49\n99"),
        ("div {display: flex; flex-direction: column}", "49\n99"),
        ("div {display: grid; grid-template-columns: repeat(2, minmax(0, 1fr))}", "49  99"),
        (".a {position: relative}", "4999"),
        (".a {font-size: 11.0pt} .b {font-size: 15px}", "4999"),
        (".b {float: right}", "49  99"),
        (".b {position: absolute; left: 9em}", "49 99"),
        (".b {vertical-align: super}", "49 99"),
        (".b {position: relative; top: -.5em}", "49 99"),
        (".b {font-size: 60%}", "49 99"),
        (".b {margin: 0 0 0 1em}", "49 99"),
        (".a {padding-inline-end: 8px}", "49 99"),
        (".a {text-decoration: line-through}", "49 99"),
        (".a::before {content: '\\20ac'} .b:before {content: '.'}", "49 99"),
        ("@import url(shop.css);", "49 99"),
    ],
)
def test_what_a_style_sheet_sets_apart_stays_apart(sheet, text):
    assert html_text(f"<style>{sheet}</style><div><span class=a>49</span><span class=b>99</span></div>") == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("49<span class=cents>99</span>", "49 99"),
        ("<span class=a>M</span><span class=b>üller</span>", "Müller"),
        ("<span class=a>$</span><span class=b>49</span><span class=c>.99</span>", "$49.99"),
        ("<b>47</b>11", "4711"),
    ],
)
def test_numbers_are_not_joined_where_a_linked_sheet_could_part_them(html, text):
    assert html_text(LINKED + html) == text


def test_nothing_is_fetched():
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/x"
        try:
            text = html_text(f"<link rel=stylesheet href={url}><style>@import '{url}';</style><img src={url}>a")
        finally:
            server.shutdown()
    assert (text, asked) == ("a", [])


@pytest.mark.parametrize("opening", ["<div>", "<font size=2>", "<table><tr><td>", "<span style='font-size: 99%'>"])
def test_no_depth_loses_text(opening):
    assert html_text(f"a {opening * 200} b").split() == ["a", "b"]
    with pytest.raises(InputError, match=r"t\.html (is nested too deeply|crashed its reader)"):
        read_file(File(f"a <div hidden>{opening * 3000}</div> b".encode(), "t.html"))


def test_a_sheet_without_its_closing_braces_does_no_harm():
    assert html_text(f"<style>{'.a, .b {display: none; ' * 2000}</style>a") == "a"


def test_no_length_loses_text():
    assert html_text(f"<p>{'a' * 11_000_000}<p>b") == f"{'a' * 11_000_000}\n\nb"


def test_every_word_of_any_tangle_of_tags_is_read_once():
    tags = ["table", "tr", "td", "td", "p", "div", "b", "sup", "li", "pre", "br", "span", "button"]
    displays = ["", "", "", "flex", "grid", "inline-block", "inline-flex", "table-row", "table-cell", "contents"]
    chance = random.Random(0)
    for _ in range(300):
        words = [f"w{number}" for number in range(30)]
        marks = [f"<{chance.choice(['', '', '/'])}{chance.choice(tags)}" for _ in words]
        html = "".join(
            f"{mark} style='display: {chance.choice(displays)}'> {word} "
            for mark, word in zip(marks, words, strict=True)
        )
        assert sorted(html_text(html).split()) == sorted(words), html

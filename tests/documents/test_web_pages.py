import pytest

from structgen.documents.records import InputFormat
from structgen.documents.web_pages import html_text
from tests.cli.running import in_scratch_folder  # noqa: F401
from tests.documents.test_inputs import read


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<title>t</title><style>p{}</style><script>if (a<b) x()</script><!-- c -->seen", "seen"),
        ("A &amp; B:&nbsp;&euro;5", "A & B: €5"),
        ("No. <b>47</b>11\n  and <i> more</i>", "No. 4711 and more"),
        ("<h1>A</h1><p>b<br>c<br><br>d<div>e</div><ul><li>f<li>g</ul>", "A\n\nb\nc\n\nd\ne\n\nf\ng"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>after", "a  b\n1  2\n\nafter"),
        ("<tr><td><p>a</p></td>\n<td><div>b</div></td></tr><tr><td></td><td><p>2</p></td></tr>", "a  b\n2"),
        ("<tr><td><table><tr><td>a</td></tr><tr><td>b</td></tr></table></td></tr><tr><td>c</td></tr>", "a\nb\n\nc"),
        ("a<pre>b   1\nc   2</pre>d  e", "a\n\nb   1\nc   2\n\nd e"),
        ("<div>1<span hidden>x</div>2<div hidden></div>3", "1\n23"),
        ("$49<sup>99</sup>, <s>59</s><b>39</b>, 3<sup>rd</sup>, m<sup>2</sup>", "$49 99, 59 39, 3rd, m2"),
        ("rea&shy;der &#847;&zwnj;&nbsp;&#847;&zwnj;&nbsp;47&#8203;11 می&zwnj;شود", "reader 4711 می\u200cشود"),
        ('No.<input value="4711"><input type=hidden value=x><input type=checkbox value=y>', "No. 4711"),
        ("<select><option>10<option>20</select><textarea>a\nb</textarea>", "10\n20\na\nb"),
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
    assert read(f'<meta charset="{declared}"><p>{text}'.encode(encoding), "t.html")[0].text == text


def test_a_page_keeps_its_own_charset_when_an_encoding_is_named_for_the_others():
    page = '<?xml version="1.0" encoding="koi8-r"?><p>Привет</p>'.encode("koi8-r")
    assert read(page, "t.xhtml", encoding="cp1251")[0].text == "Привет"


def test_the_tags_stay_if_the_file_is_named_a_text():
    assert read("<p>a</p>", "t.html", format=InputFormat.text)[0].text == "<p>a</p>"


def test_a_page_that_cannot_be_parsed_fails_alone():
    assert "malformed" in read(f"&#{'9' * 5000};", "t.html")[0].error

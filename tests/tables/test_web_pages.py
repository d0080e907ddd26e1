import pytest

from structgen.tables.records import InputFormat
from structgen.tables.web_pages import html_text
from tests.cli.running import in_scratch_folder  # noqa: F401
from tests.tables.test_inputs import read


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
    ],
)
def test_html_reads_as_a_browser_shows_it(html, text):
    assert html_text(html) == text


@pytest.mark.parametrize(
    ("declared", "encoding", "text"),
    [
        ("windows-1251", "cp1251", "Привет"),
        ("windows-1251", "utf-8", "Привет"),
        ("iso-8859-1", "cp1252", "€5 for Zoë"),
        ("utf-8", "cp1252", "Zoë"),
        ("klingon", "utf-16", "Zoë"),
        ("hex", "utf-8", "Zoë"),
    ],
)
def test_a_declared_charset_applies_where_a_page_is_not_unicode(declared, encoding, text):
    assert read(f'<meta charset="{declared}"><p>{text}'.encode(encoding), "t.html")[0].text == text


def test_the_tags_stay_if_the_file_is_named_a_text():
    assert read("<p>a</p>", "t.html", format=InputFormat.text)[0].text == "<p>a</p>"


def test_a_page_that_cannot_be_parsed_fails_alone():
    assert "malformed" in read(f"&#{'9' * 5000};", "t.html")[0].error

import pytest
from pypdf.generic import ArrayObject, BooleanObject, NameObject, NumberObject
from pypdf.generic import TextStringObject as Text

from structgen.documents.files import File
from structgen.documents.pdf.pdfs import read_pdf
from structgen.errors import InputError
from tests.documents.pdf_files import at, names, numbers, pdf, stream

BESIDE = numbers(150, 695, 300, 713)
FAR = numbers(150, 295, 300, 313)
COLOURS = ArrayObject(ArrayObject([Text(name[0]), Text(name)]) for name in ("red", "green", "blue"))


def form(drawing, *fields, locked=False):
    """A field is a dict of its entries. One with a `Rect` is on the page, and `Kids` is a list of fields."""

    def edit(writer):
        widgets = ArrayObject()

        def add(field, **parent):
            entries = {key: it for key, it in field.items() if key != "Kids"}
            reference = writer._add_object(added := names(**entries, **parent))
            if "Rect" in field:
                added.setdefault(NameObject("/Subtype"), NameObject("/Widget"))
                widgets.append(reference)
            if "Kids" in field:
                added[NameObject("/Kids")] = ArrayObject(add(kid, Parent=reference) for kid in field["Kids"])
            if "AS" in field:
                added[NameObject("/AP")] = names(N=names(**{field["On"][1:]: writer._add_object(stream(b""))}))
            return reference

        writer.root_object[NameObject("/AcroForm")] = names(Fields=ArrayObject(map(add, fields)))
        writer.pages[0][NameObject("/Annots")] = widgets
        if locked:
            writer.encrypt("", "owner", algorithm="AES-256")

    return read_pdf(File(pdf(drawing, edit=edit), "t.pdf"))


def field(kind, value, **more):
    return {"T": Text("f1"), "FT": kind, "V": value, **more}


@pytest.mark.parametrize(
    ("entries", "value"),
    [
        (field("/Tx", Text("Zoë 12.50")), "Zoë 12.50"),
        (field("/Tx", Text("1 Main St\rSpringfield")), "1 Main St\nSpringfield"),
        (field("/Ch", Text("g"), Opt=COLOURS, Ff=NumberObject(1 << 17)), "green"),
        (field("/Ch", Text("teal"), Opt=COLOURS, Ff=NumberObject(3 << 17)), "teal"),
        (field("/Ch", ArrayObject([Text("r"), Text("b")]), Opt=COLOURS, Ff=NumberObject(1 << 21)), "red, blue"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_value_stands_beside_its_label_or_else_has_its_name(entries, value):
    label = at(50, 700, "Answer:")
    assert form(label, entries | {"Rect": BESIDE}).text == f"Answer:  {value}"
    assert form(label, entries | {"Rect": FAR}).text == f"Answer:\n\nf1: {value}"
    assert form(label, entries).text == f"Answer:\n\nf1: {value}"
    assert form(label, entries | {"Rect": numbers(0, 0, 0, 0)}).text == f"Answer:\n\nf1: {value}"


def test_several_values_are_kept_even_if_they_are_no_options():
    values = ArrayObject([Text("x (1)"), Text("Łódź")])
    assert form(at(50, 700, "Order"), field("/Ch", values, Ff=NumberObject(1 << 21))).text == "Order\n\nf1: x (1), Łódź"


def test_a_value_has_the_box_of_its_field_and_replaces_the_blank():
    document = form(at(50, 700, "Total:") + at(150, 700, "_" * 20), field("/Tx", Text("12.50"), Rect=BESIDE))
    (box,) = document.locate(8, 13)
    assert (document.text, box.left, box.top, box.right, box.bottom) == ("Total:  12.50", 150, 79, 300, 97)


def test_a_value_that_the_page_prints_too_is_read_once():
    drawing = at(50, 700, "Total:") + at(152, 700, "12.50")
    assert form(drawing, field("/Tx", Text("12.50"), Rect=BESIDE)).text == "Total:  12.50"


@pytest.mark.parametrize("locked", [False, True])
def test_fields_without_widgets_follow_the_pages_with_their_whole_names(locked):
    buttons = [field("/Btn", "/Yes", T=Text("Paid")), field("/Btn", "/Off", T=Text("Late"))]
    buyer = {"T": Text("buyer"), "Kids": [field("/Tx", Text("Jo (Ltd) /V"), T=Text("name"))]}
    assert (
        form(at(50, 700, "Order"), *buttons, buyer, locked=locked).text == "Order\n\nPaid: Yes\nbuyer.name: Jo (Ltd) /V"
    )


def test_a_tick_stands_in_its_box():
    kids = [
        {"Rect": numbers(50, 698, 62, 710), "AS": "/Off", "On": "/Post"},
        {"Rect": numbers(150, 698, 162, 710), "AS": "/Air", "On": "/Air"},
    ]
    radio = field("/Btn", "/Air", T=Text("Shipping"), Ff=NumberObject(1 << 15), Kids=kids)
    box = field("/Btn", "/Yes", T=Text("Gift"), Rect=numbers(50, 298, 62, 310), AS="/Yes", On="/Yes")
    text = form(at(66, 700, "Slow") + at(166, 700, "Fast"), radio, box).text
    assert text == "[ ] Slow  [x] Fast\n\nGift: Yes\n\nShipping: Air"


def test_a_box_is_ticked_though_its_appearance_has_another_name():
    box = field("/Btn", "/Yes", Rect=numbers(50, 698, 62, 710), AS="/Yes", On="/on")
    assert form(at(66, 700, "Gift"), box).text == "[x] Gift\n\nf1: Yes"


def test_a_page_of_fields_and_their_frames_is_no_scan():
    document = form("150 695 150 18 re S", field("/Tx", Text("12.50"), Rect=BESIDE))
    assert (document.text, document.pages[0].is_scanned) == ("f1: 12.50", False)


def test_text_that_was_typed_onto_a_page_is_read():
    typed = {"Subtype": "/FreeText", "Contents": Text("Jo Bloggs"), "Rect": BESIDE}
    assert form(at(50, 700, "Name:"), typed).text == "Name:  Jo Bloggs"


def xfa(data):
    def edit(writer):
        packets = {
            "preamble": '<xdp:xdp xmlns:xdp="http://ns.adobe.com/xdp/">',
            "datasets": f'<x:datasets xmlns:x="http://www.xfa.org/schema/xfa-data/1.0/"><x:data>{data}</x:data></x:datasets>',
            "postamble": "</xdp:xdp>",
        }
        parts = [it for name, xml in packets.items() for it in (Text(name), writer._add_object(stream(xml.encode())))]
        writer.root_object.update(names(AcroForm=names(XFA=ArrayObject(parts)), NeedsRendering=BooleanObject(True)))

    return read_pdf(File(pdf(at(50, 700, "Please wait..."), edit=edit), "t.pdf"))


def test_an_xfa_form_gives_its_data_in_place_of_its_excuse():
    document = xfa("<order><name>Zoë</name><fax/><line>1</line><line>2</line></order>")
    assert document.text == "order.name: Zoë\norder.line: 1\norder.line: 2"
    assert "XFA form" in document.notes[0]


def test_one_without_data_is_refused():
    with pytest.raises(InputError, match="XFA form without data"):
        xfa("")

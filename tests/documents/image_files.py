"""Pictures of text and scanned PDFs, for tests and measurements. They need no font of the system's."""

import io

from PIL import Image, ImageDraw, ImageFont


def picture(*rows, size=(640, 320), font_size=24):
    """Each row on a line, and each of its cells in a column. A row may be one string. The font has only ASCII."""
    image = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(font_size)
    for y, row in enumerate(rows):
        for x, cell in enumerate([row] if isinstance(row, str) else row):
            draw.text((font_size * (1 + 9 * x), font_size * (1 + 1.5 * y)), cell, "black", font)
    return image


def saved(image, format="PNG", *more_pages, **options):
    """The bytes of a file in one of Pillow's formats."""
    if more_pages:  # They are copied, since an image keeps the settings that it was saved with.
        options |= {"save_all": True, "append_images": [page.copy() for page in more_pages]}
    image.copy().save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def scanned_pdf(first, *more_pages, dpi=150):
    """A PDF with a picture on each page, and no text."""
    return saved(first, "PDF", *more_pages, resolution=dpi)


def rendered(pdf, dpi=150):
    """A picture of each page of a PDF."""
    import pypdfium2

    with pypdfium2.PdfDocument(pdf) as document:
        return [page.render(scale=dpi / 72).to_pil().convert("RGB") for page in document]

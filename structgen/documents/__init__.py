"""A file's name and first bytes tell its format. Reading fetches nothing, and runs no macro or script.

| Files | `input_format` | What is read |
|---|---|---|
| `.pdf` | `pdf` | every page, the values of a form, and typed annotations |
| `.png`, `.jpg`, `.tif`, `.webp`, `.bmp`, `.gif` | `image` | text in Latin, Chinese or Japanese script, by OCR |
| `.docx`, `.odt` | `word` | the body, headers, footers and notes. Not deleted or hidden text, nor comments |
| `.xlsx`, `.xls`, `.ods` | `workbook` | every visible sheet, with its hidden rows and columns |
| `.html`, `.htm`, `.xhtml` | `html` | the text that a browser shows. Linked style sheets are not applied |
| `.eml`, `.mht` | `email` | From, To, Cc, Date, Subject, the text, forwarded messages and attachments |
| any other | `text` | the file as it is |

- A table's row becomes one line, with two spaces between its cells. Columns of prose are read in turn.
- In a PDF, text under a black bar is still in the file, and is read.
- In a workbook, a number reads as its format shows it, and a formula as its stored result.
- Text is read as Unicode if it is that, or else in the charset that it declares, or else in `encoding`. Failing those,
  the encoding is guessed, which needs a few accented words to go on.
- A file is refused if it unpacks to over 256 MiB, has over 250 million pixels or 30 million cells, or takes over 30
  seconds for a page (120 with OCR) or, on Linux, 4 GiB of memory.
"""

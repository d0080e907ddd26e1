"""A file of labels has one document in each row, with the values that you know.

It is a `.csv`, `.tsv`, `.xlsx`, `.xls`, `.ods` or `.parquet` file, JSON Lines, or a JSON or YAML list. An object is
`{"text": ..., "value": ...}`, or is flat like a row. If a text comes twice, the later labels win.

| Column | Holds |
|---|---|
| `text`, or the one that `--column` names | the document's text |
| `file`, `filename`, `filepath`, `path`, `document`, `source` or `image` | its path, from the labels' folder |
| a field's name, or `seller.city` for a nested one | its label. Case, spaces, `_` and `-` need not match |
| `value` | the whole value |

- An empty cell or a missing key is not labelled. To say that the document lacks a value, write `null`, `n/a` or `-`.
- Write numbers and dates as a text might. A boolean is `yes`, `no`, `TRUE`, `1` or `x`.
- A list must have all its items: as JSON, or with `;` or line breaks between them. In a workbook, a list of objects may
  have a later sheet of the list's name, with a row for each item and the same `file` column.
- A label that does not fit its field is reported and dropped, and the rest are used.
- An output of `extract` is a file of labels too. If you have reviewed it, only the checked values count. If you have
  not, or have edited it by hand, every row is taken as right and an empty cell is null.
"""

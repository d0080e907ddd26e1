"""A run keeps each record's text and outcome in a second file, such as `out.csv.resume`.

Resuming, `--reuse`, `review` and `eval --output` read that file. Delete it when you need none of them.

| The output | Without `--overwrite` | With it |
|---|---|---|
| is missing | starts | starts |
| is this command's, and unfinished | resumes | resumes |
| is this command's, and has new corrections | keeps the checked values, and extracts the others anew | the same |
| is this command's, and finished | adds any new records at the input's end, and writes the report | starts again |
| has other settings, was edited, or has no `.resume` file | refuses, and says why | starts again |

The schema, input, model, chat template, examples, instructions, sampling, `--verbatim`, `--locale`, `--today` and
`--think` must stay the same. Threads, `--ray`, the context's size and the limits on tokens and time may change. Record
*i* of the input always uses the seed plus *i*.

Corrections are kept in `out.csv.corrections`, and outlast `--overwrite`. To be rid of them, delete that file too.
"""

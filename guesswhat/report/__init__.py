"""Tables, plots and pages, made from stored results. Nothing here plays a game or loads a model.

Start at `write_report` in build.py, which writes everything in reports/.

What the report is made from:
    study.py         `Study`: the settings, and each run's scores and learning curve
    stored.py        `StoredResults`: a `Study` plus the test games, the played dialogues and the times
The main results, which need only a `Study`:
    summary.py       collects the tables of results, and all else that the first page shows
    tables.py        Table 1, which has each method's test success, and other tables of scores
    checks.py        tables that ask whether a gain could have another cause
    length.py        success after several lengths of training
    verdicts.py      the evidence and the verdict for each claim, such as "A beats B"
    headline.py      the result with which the report opens
    agents.py        a sentence or two on what each agent is
    marks.py         marks and notes on the methods' settings
    run_warnings.py  warnings on runs that went wrong, such as those that collapsed
    differences.py   the figure of each method's difference from REINFORCE
The details, which need a `StoredResults`:
    breakdown.py     success by the kind of target
    disagreements.py the games that only one of two agents wins
    language.py      measures of the questions' language, such as their diversity
    samples.py       sample dialogues, whose pictures boxes.py draws
    plots.py         learning curves, and the other plots
    about.py         the data, the machine and the times
    methods_paragraph.py  a paragraph on the methods, for a paper. commit.py finds the git commit for it
Output:
    cells.py         a table as rows of text, and how numbers are written in it
    sentences.py     small pieces of grammar
    markup.py        tables as Markdown, LaTeX and CSV; fills in the Jinja pages of templates/
    figures.py       the style of every figure, and how it is saved. side_by_side.py draws several at once
    files.py         the name of every file that the report writes
    terminal.py      what a terminal shows when the pipeline ends
Outputs of other commands:
    saved_study.py (`guesswhat summarize`), sweep.py (`guesswhat sweep`), tuning.py (`guesswhat tune`),
    decoder_study.py (stages/study.py)

To add a table of results, say `costs`:
1. In tables.py, write a function that takes the `Study` and returns rows of text, the headings first.
2. Add `"costs"` to `result_tables` in summary.py.
3. Give `"costs"` a heading, a caption and a note in `tables`, in templates/notes.txt.
4. Add `"costs"` to `_TABLES_AS_CSV_AND_LATEX` in files.py, or else the next run of the pipeline mistakes
   the table's files for the user's own, and stops.
The table then appears in index.html and table1.md, and as tables/costs.csv and tables/costs.tex.

To show success for another grouping of the test games, such as by the number of objects, add one entry to
`tables` in breakdown.py. The CSV file then has all its groups, and the pages show the first
`MOST_GROUPS_SHOWN`. Describe the grouping in `breakdown_note`, in templates/details.txt.

For any other table that needs the played games, compute it in `write_report`, add it to `csv_tables` and
`context` there, show it in templates/index.html, and add it to `_TABLES_AS_CSV` in files.py.
"""

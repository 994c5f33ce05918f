"""A table as LaTeX that needs only booktabs and graphicx, and fits the line.

The report is given the same templates and entries, and joins those that it shows.
"""

import math
import re
import unicodedata

from .formats import printable
from .table import CITED, PAD, Table, TableValue

Row = list[TableValue]

ROWS_A_PAGE = 36
CAPTION_LENGTH = 120  # characters, which make two lines
LINE_LENGTH = 88  # characters, which fill an article's line at about 8 points
SCORES_LENGTH = 100  # the same for scores, which have many points and spaces
COLUMN_GAP = 2  # characters
NAME_WIDTH = 36  # characters, at which the name of a row of scores wraps
LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "`": r"\`{}",
    "-": "-{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "†": r"$^\dagger$",
    "–": "--",
    "−": "$-$",
    PAD: r"\phantom{0}",
}
for _letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ":
    _name = unicodedata.name(_letter).split()[-1].lower().replace("lamda", "lambda")
    LATEX[_letter] = f"$\\{_name.title() if _letter.isupper() else _name}$"
# What pdfLaTeX sets with no further package: ASCII, and Latin letters with the accents that its fonts have.
_ACCENTED = [c for c in map(chr, range(0xC0, 0x17F)) if unicodedata.normalize("NFD", c)[1:] not in "\u0328"]
BEYOND_PDFLATEX = f"[^\\s -~{''.join(_ACCENTED)}ßæøœłÆØŒŁı‘’“”—…°·§¡¿]"
TEMPLATES = {
    "needs": r"% Needs \usepackage{booktabs,graphicx}",
    "needs_more": (
        r"% Needs XeLaTeX or LuaLaTeX, a font with these characters (for Chinese, \usepackage{ctex}), "
        r"and \usepackage{booktabs,graphicx}"
    ),
    "float": r"""
\begin{table}
\centering
\caption{<caption>}
\label{tab:<label>}\smallskip
\setlength{\tabcolsep}{4pt}\renewcommand{\bfdefault}{b} % bold digits as wide as the others
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\begin{tabular}{<alignment>}
\toprule
<blocks>\bottomrule
\end{tabular}}
<note>\end{table}
""",
    "block": "<header>\\midrule\n<rows>",
    "between_blocks": "\\midrule[\\heavyrulewidth]\n",
    "line": "<entries> \\\\\n",
    "note": "\\par\\smallskip\\parbox{\\linewidth}{\\footnotesize <note>}\n",
    "continued": "<title>, continued.",
}


def latex(table: Table) -> str:
    """A table as LaTeX. Many graphs go on in further blocks, and many rows in further floats."""
    widths = column_widths(table)
    blocks = _blocks(table, widths)

    def line(row: Row, columns: list[int], is_header: bool = False) -> str:
        entries = [latex_entry(row[c], widths[c], table.aligns_left(c), is_header) for c in columns]
        return _filled("line", entries=" & ".join(entries + [""] * (len(blocks[0]) - len(entries))))

    floats: list[list[str]] = []
    room = 0
    for columns in blocks:
        header = line(list(map(TableValue, table.header)), columns, is_header=True)
        for rows, height in _pages(table.rows, widths):
            if height > room:
                floats.append([])
                room = ROWS_A_PAGE
            body = "".join(line(row, columns) for row in rows)
            floats[-1].append(_filled("block", header=header, rows=body))
            room -= height + 2
    alignment = "".join("l" if table.aligns_left(column) else "r" for column in blocks[0])
    text = "".join(_float(table, number, alignment, parts) for number, parts in enumerate(floats, start=1))
    return TEMPLATES["needs_more" if re.search(BEYOND_PDFLATEX, text) else "needs"] + text


def latex_entry(entry: TableValue, width: int | None, left: bool, is_header: bool = False) -> str:
    """An entry, in a box if it is longer than its column's `width`."""
    text = rf"\textbf{{{latex_text(entry.text)}}}" if entry.bold else latex_text(entry.text)
    if entry.cite:
        text = rf"{latex_text(entry.text.partition(CITED)[0])} (cited)~\cite{{{entry.cite}}}"
    if not width or len(entry.text) <= width:
        return text
    side = r"\raggedright" if left else r"\raggedleft"
    return rf"\parbox[{'b' if is_header else 't'}]{{{width / 2:g}em}}{{{side} {text}\strut}}"


def latex_text(text: str) -> str:
    symbols = unicodedata.normalize("NFC", printable(text))
    # A hyphen needs its guard only where a second one would fuse with it into a dash.
    return re.sub(r"-\{\}(?!-)", "-", "".join(LATEX.get(symbol, symbol) for symbol in symbols))


def column_widths(table: Table) -> list[int | None]:
    """The characters at which each column wraps, if it does. Columns share the line by their usual lengths."""
    if table.scores:
        return [NAME_WIDTH, *[None] * (len(table.header) - 1)]
    room = LINE_LENGTH - COLUMN_GAP * len(table.header)
    columns = table.columns
    natural = [max(map(len, column)) for column in columns]
    if sum(natural) <= room:
        return [None] * len(natural)
    usual = [sum(map(len, column)) / len(column) for column in columns]
    least = [max(len(word) for text in set(column) for word in text.split(" ")) for column in columns]
    for percent in range(300, -1, -1):
        shares = [math.ceil(length * percent / 100) for length in usual]
        widths = [max(low, min(full, share)) for low, full, share in zip(least, natural, shares, strict=True)]
        if sum(widths) <= room:
            break
    return [width if width < full else None for width, full in zip(widths, natural, strict=True)]


def length_of(text: str, width: int | None) -> int:
    """The characters that a text takes of the line, with the gap after it."""
    return min(len(text), width or len(text)) + COLUMN_GAP


def height_of(row: Row, widths: list[int | None]) -> int:
    """The lines that a row takes."""
    shares = [len(entry.text) / width for entry, width in zip(row, widths, strict=True) if width]
    return max((math.ceil(1.2 * share) for share in shares if share > 1), default=1)


def _blocks(table: Table, widths: list[int | None]) -> list[list[int]]:
    """The columns in the fewest blocks of equal size that fit the line, each with the rows' names."""
    if not table.scores:
        return [list(range(len(widths)))]
    names, *graphs = map(length_of, (max(column, key=len) for column in table.columns), widths)
    for count in range(1, len(graphs) + 1):
        size = math.ceil(len(graphs) / count)
        if names + sum(max(graphs[place::size]) for place in range(size)) <= SCORES_LENGTH:
            break
    columns = range(1, len(widths))
    return [[0, *columns[start : start + size]] for start in range(0, len(columns), size)]


def _pages(rows: list[Row], widths: list[int | None]) -> list[tuple[list[Row], int]]:
    """The rows in lots that fit a page, each with its height in lines."""
    pages: list[tuple[list[Row], int]] = []
    for row in rows:
        height = height_of(row, widths)
        has_room = pages and pages[-1][1] + height <= ROWS_A_PAGE
        earlier, used = pages.pop() if has_room else ([], 0)
        pages.append(([*earlier, row], used + height))
    return pages


def _float(table: Table, number: int, alignment: str, blocks: list[str]) -> str:
    if number > 1:
        caption, note = _filled("continued", title=latex_text(table.title)), ""
    elif 0 < len(table.caption) <= CAPTION_LENGTH:
        caption, note = latex_text(table.caption), table.note_text
    else:
        caption, note = latex_text(f"{table.title}."), table.description
    label = table.name if number == 1 else f"{table.name}-{number}"
    body = TEMPLATES["between_blocks"].join(blocks)
    note = note and _filled("note", note=latex_text(note))
    return _filled("float", caption=caption, label=label, alignment=alignment, blocks=body, note=note)


def _filled(template: str, **values: str) -> str:
    return re.sub(r"<(\w+)>", lambda found: values[found[1]], TEMPLATES[template])

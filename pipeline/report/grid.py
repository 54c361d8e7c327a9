"""A table of text, in each format that we write."""

import re
from dataclasses import dataclass

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}"}
_LATEX |= {">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"} | {
    char: "\\" + char for char in "&%$#_{}"
}


@dataclass(frozen=True)
class Grid:
    caption: str
    rows: list[list[str]]  # the header first

    def plain(self) -> str:
        rows = [[re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", cell) for cell in row] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip() for name, *cells in rows
        ]
        return "\n".join([self.caption, "", *lines, ""][: None if lines else 2])

    def markdown(self) -> str:
        header, *body = ([_markdown(cell) for cell in row] for row in self.rows)
        lines = [f"| {' | '.join(row)} |" for row in (header, [":--", *["--:"] * (len(header) - 1)], *body)]
        return "\n".join([_markdown(self.caption), "", *lines, ""])

    def latex(self) -> str:
        header, *body = (" & ".join(map(_latex, row)) + r" \\" for row in self.rows)
        tabular = [
            rf"\begin{{tabular}}{{l{'r' * (len(self.rows[0]) - 1)}}}",
            r"\hline",
            header,
            r"\hline",
            *body,
            r"\hline",
        ]
        caption = rf"\caption{{{_latex(self.caption)}}}"
        return "\n".join(
            [r"\begin{table*}", r"\centering\scriptsize", caption, *tabular, r"\end{tabular}", r"\end{table*}", ""]
        )


def _markdown(text: str) -> str:
    text = " ".join(text.splitlines()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", lambda found: "\\" + found[0], text)


def _latex(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in " ".join(text.splitlines()))

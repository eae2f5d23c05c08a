"""Our number formats beside LibreOffice's: python -m benchmarks.number_formats. It needs `soffice` on PATH."""

import csv
import re
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import openpyxl
from openpyxl.styles.numbers import BUILTIN_FORMATS

from backend.documents.read.number_formats import formatted

NUMBERS = (0, 1, 0.004, 0.05, 0.5, 0.96, 0.999, 1.005, 2.25, 2.675, 9.995, 12.5, 99.99, 240, 999.5, 1240.5, 1899)
NUMBERS += (19999.999, 1234567.891, -0.004, -0.96, -5, -1240.5)
DAYS = (0.00104166666666667, 0.25, 0.6, 0.999, 1.5, 45000, 45351.75, 46387.5208333333)
FOR_NUMBERS = [
    *(BUILTIN_FORMATS[each] for each in (*range(14), *range(37, 44), 48)),
    r'_("$"* #,##0.00_);_("$"* \(#,##0.00\);_("$"* "-"??_);_(@_)',
    r'_-* #,##0.00\ _€_-;\-* #,##0.00\ _€_-;_-* "-"??\ _€_-;_-@_-',
    r'_-[$£-809]* #,##0.00_-;\-[$£-809]* #,##0.00_-;_-[$£-809]* "-"??_-;_-@_-',
    r'#,##0.00\ "€";[Red]\-#,##0.00\ "€"',
    *r'''0.0" kg" | "£"0.00 | £#,##0 | [$€-2]\ #,##0.00 | #,##0.00\ [$EUR] | [$CHF-807]\ #,##0.00 | 0.0% | 0.000
    | #.## | #,### | 0.0# | 00000 | 000-000 | (000)\ 000\-0000 | #,##0, | 0.0,,"M" | #,##0.0,"k" | General" kg"
    | "from "General | +0.0;-0.0;0 | 0;; | ;;; | "yes";"yes";"no" | 0.00;(0.00);"free" | 0\ "m²" | 0.0\°\C | ?/4 | # ?/8
    | # ???/??? | [>=1000]#,##0,"k";0 | [<1]0.00;[<100]0.0;0 | [=1]0" day";0" days" | [Blue]0.0 | ???.?? | 0"%"
    | 0.0E+0 | "No. "0 | 0.00" x 2.5 m"'''.replace("\n   ", "").split(" | "),
]
FOR_DAYS = [
    *(BUILTIN_FORMATS[each] for each in (*range(15, 22), 45, 46)),
    *r'yyyy-mm-dd | dd/mm/yyyy | m/d/yy h:mm | dd.mm.yyyy | mmmm\ d", "yyyy | dddd d mmmm | ddd | mmm\ yy'.split(" | "),
    *r'hh:mm:ss | [h]:mm | [mm]:ss | mm:ss.0 | h" h "mm" min" | [$-409]h:mm\ AM/PM;@ | [$-409]d\-mmm\-yy;@'.split(
        " | "
    ),
]
CASES = [*product(FOR_NUMBERS, NUMBERS), *product(FOR_DAYS, DAYS)]


def as_libreoffice_shows():
    book = openpyxl.Workbook()
    for at, (code, value) in enumerate(CASES, 1):
        book.active.cell(at, 1, at)
        book.active.cell(at, 2, value).number_format = code
    with tempfile.TemporaryDirectory() as folder:
        book.save(file := Path(folder, "formats.xlsx"))
        flags = [f"-env:UserInstallation=file://{folder}/profile", "--headless", "--convert-to"]
        subprocess.run(
            ["soffice", *flags, "csv:Text - txt - csv (StarCalc):44,34,76", file],
            cwd=folder,
            check=True,
            capture_output=True,
        )
        return [row[1] for row in csv.reader(file.with_suffix(".csv").read_text("utf-8").splitlines())]


def differences(formatter=formatted):
    """Padding is left out. A day before 1901 is no date, and the two programs count those differently."""
    for (code, value), theirs in zip(CASES, as_libreoffice_shows(), strict=True):
        ours, is_no_date = formatter(value, code), code in FOR_DAYS and value < 366 and re.search("[dy]", code)
        if not is_no_date and "".join(ours.split()) != "".join(theirs.split()):
            yield code, value, ours, theirs


if __name__ == "__main__":
    print(*(found := list(differences())), f"{len(found)} of {len(CASES)} differ", sep="\n")

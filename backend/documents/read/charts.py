"""Reads an Office chart as the table of its values, under its title and the titles of its axes."""

from collections.abc import Iterator

from backend.documents.blocks import Block, Heading, Paragraph, Table
from backend.documents.read.account import Account
from backend.documents.read.number_formats import formatted
from backend.documents.read.package import Element, Part, is_on, plain_text


def chart_blocks(chart: Part, account: Account, place: str) -> Iterator[Block]:
    root = chart.xml
    for unseen in root.xpath(".//extLst"):  # series that the chart's filter hides
        account.excuse(" ".join(plain_text(unseen)))
        unseen.clear()
    title, across = (
        _title(root.find("chart/title")),
        _title(next(iter(root.xpath(".//catAx/title | .//dateAx/title")), None)),
    )
    axes = {each.find("axId").get("val"): each for each in root.iter("valAx")}
    tables: dict[tuple[str, ...], list[list[str]]] = {}
    for series in root.iter("ser"):
        its_axes = [
            axes[each.get("val")] for each in series.getparent().iterchildren("axId") if each.get("val") in axes
        ]
        axis = its_axes[-1] if its_axes else None
        if series.find("xVal") is not None and len(its_axes) > 1:
            across = _title(its_axes[0].find("title"))
        names, values = _points(series, "cat | xVal"), _points(series, "val | yVal", axis)
        unit = "" if axis is None else _title(axis.find("title"))
        name = " ".join(series.xpath("tx//v/text()"))
        label = f"{name} ({unit})" if name and unit and unit != name else name or unit
        if names and values:
            tables.setdefault(tuple(names.values()), [[across, *names.values()]]).append(
                [label, *(values.get(at, "") for at in names)]
            )
    if not tables:
        account.leave_out("a chart's values have no names, or are not stored in it", place, " ".join(plain_text(root)))
        return
    account.expect(place, [text for columns in tables.values() for column in columns[1:] for text in column[1:]])
    account.excuse(" ".join(plain_text(root)) if len(tables) > 1 else "")
    yield from [Paragraph(f"{title.rstrip(':')}:")] if title and len(tables) == 1 else [Heading(title, 6)] * bool(title)
    for columns in tables.values():
        yield Table(tuple(zip(*columns, strict=True)), marked=frozenset({0}))


def _title(title: Element) -> str:
    return "" if title is None else " ".join(" ".join(plain_text(title)).split())


def _points(series: Element, path: str, axis: Element = None) -> dict[int, str]:
    """Returns its texts by their places. Of several levels of names, the outer one holds until its next."""
    holder = next(iter(series.xpath(path)), None)
    if holder is None:
        return {}
    codes = (
        [*series.xpath("dLbls/numFmt"), *(() if axis is None else axis.iterchildren("numFmt"))] if "val" in path else []
    )
    own = [each.get("formatCode") for each in codes if not is_on(each.get("sourceLinked"))]
    code = (
        next(iter(own[:1] if series.xpath("dLbls/numFmt") else []), None)
        or holder.findtext(".//formatCode")
        or "General"
    )
    code = (
        own[-1]
        if code == "General" and own and "%" in own[-1] and not series.xpath("../grouping[@val='percentStacked']")
        else code
    )
    are_numbers = bool(holder.xpath("numRef | numLit"))
    points: dict[int, str] = {}
    for level in holder.xpath(".//lvl") or [holder]:
        texts = {int(each.get("idx")): each.findtext("v") or "" for each in level.iter("pt")}
        if are_numbers:
            texts = {at: formatted(float(text), code) for at, text in texts.items() if text[-1:].isdigit()}
        outer = ""
        points = {at: f"{(outer := texts.get(at, outer))} {text}".strip() for at, text in points.items()} or texts
    return points

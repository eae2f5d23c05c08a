"""An evaluation as text, as JSON and as a page."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import date

import jinja2

from assets import ASSETS
from backend.commands.evaluate.results import Difference, Result


def as_lines(results: Sequence[Result], differences: Sequence[Difference]) -> Iterator[str]:
    width = max(len(each.name) for each in results)
    for result in results:
        low, high = result.interval
        rate = f"{result.wer:6.1%} word error rate (95% interval: {low:.1%} to {high:.1%})"
        yield f"{result.name:{width}}  {rate}, {result.speed:.1f}x real time"
    yield from ("", *map(str, differences)) if differences else ()
    for result in results:
        if unheard := [each for each in result.hearings if each.error]:
            yield (
                f"\n{result.name} could not hear {len(unheard)} of {len(result.hearings)} clips, whose words count as "
                f"missing. On the others its rate is {result.wer_of_the_heard:.1%}."
            )
            yield from (f"  {each.entry.name}: {each.error}" for each in unheard)
        yield from [f"\nThe worst clips of {result.name}:"] if result.worst else ()
        for each in result.worst:
            yield f"  {each.entry.name} ({each.score.rate:.0%})\n    true:  {each.entry.text}\n    heard: {each.heard}"


def as_json(results: Sequence[Result], differences: Sequence[Difference]) -> str:
    def described(result: Result) -> dict[str, object]:
        clips = [
            {"file": each.entry.name, "heard": each.heard, "errors": each.score.errors, "words": each.score.words}
            | ({"error": each.error} if each.error else {})
            for each in result.hearings
        ]
        rates = {"wer": result.wer, "interval": result.interval, "wer_of_the_heard": result.wer_of_the_heard}
        return {"model": result.model, **rates, "speed": result.speed, "clips": clips}

    whole = {"engines": {each.name: described(each) for each in results}, "differences": list(map(asdict, differences))}
    return json.dumps(whole, ensure_ascii=False, indent=1)


def as_a_page(results: Sequence[Result], differences: Sequence[Difference], title: str, babble: float | None) -> str:
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(ASSETS / "templates"), autoescape=True)
    values = {"results": results, "differences": differences, "title": title, "babble": babble, "today": date.today()}
    return templates.get_template("evaluation.html").render(values)

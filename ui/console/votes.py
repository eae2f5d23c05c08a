"""The Votes tab: which model visitors preferred on Compare."""

import asyncio
from typing import Any

import gradio as gr

from backend.console.votes import Tally
from backend.errors import BoothError
from ui.console.parts import Console, act, button, confirmed, outcome, table

LABEL = "Votes"


def build(console: Console, _: gr.Tab) -> None:
    votes = console.booth.votes
    with gr.Column(elem_classes="card"):
        gr.Markdown(
            "A vote holds both models, and nothing of its visitor. The interval (95%) is of the leader's share of the "
            "votes that were no tie: a lead is more than chance once it is all above 50%.",
            elem_classes="hint",
        )
        listed = table("Models 45%", "Wins, losses, ties 25%", "Share 30%")
        with gr.Row(elem_classes="buttons"):
            button("Export the votes").click(None, js="() => download('votes.csv', 'omnibooth-votes.csv')")
            erase = button("Erase the votes", "button danger")
        yes, result = confirmed(erase, "Erase every vote? That cannot be undone.", "Erase them"), outcome()

    async def read() -> Any:
        try:
            return [list(map(_row, await asyncio.to_thread(votes.tallies)))]
        except BoothError as error:
            return [[[error.message, "", ""]]]

    async def erase_votes() -> str:
        await asyncio.to_thread(votes.erase)
        return "They are erased."

    console.follow(read, [listed])
    act(yes, erase_votes, [], result)


def _row(tally: Tally) -> list[str]:
    decided, (low, high) = tally.wins + tally.losses, tally.interval
    return [
        f"{tally.leader} against {tally.other}{', blind' if tally.is_blind else ''}",
        f"{tally.wins}, {tally.losses}, {tally.ties}",
        f"{tally.wins / decided:.0%} ({low:.0%} to {high:.0%})" if decided else "Only ties",
    ]

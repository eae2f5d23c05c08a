"""A turn as the page sends it through Gradio's queue, for tests that need more visitors than browsers."""

import json
import secrets
from functools import cache

import httpx
from gradio_client.utils import apply_diff

_HTTP = httpx.Client(timeout=600, limits=httpx.Limits(max_connections=None, max_keepalive_connections=0))


def _panel(config, name):
    return next(each["id"] for each in config["components"] if each["props"].get("elem_id") == name)


@cache
def _talks_event(url):
    config = _HTTP.get(f"{url}/config").json()
    return next(each["id"] for each in config["dependencies"] if each["targets"][0][0] == _panel(config, "talk"))


def page_call(url, panel, name, **data):
    component = _panel(_HTTP.get(f"{url}/config").json(), panel)
    call = {"component_id": component, "fn_name": name, "session_hash": "a", "data": {"visitor": "a", **data}}
    return _HTTP.post(f"{url}/gradio_api/component_server/", json=call).json()


def page_turn(url, text, **fields):
    session = secrets.token_hex(8)
    data = {"stream": "ask", "id": session, "visitor": session, "conversation": "one", "continues": False, "text": text}
    data |= {"clip": None, "pictures": [], "voice": None, "language": "", **fields}
    joining = {"data": [], "event_data": data, "fn_index": _talks_event(url), "session_hash": session}
    _HTTP.post(f"{url}/gradio_api/queue/join", json=joining).raise_for_status()
    events, parcel = [], None
    with _HTTP.stream("GET", f"{url}/gradio_api/queue/data", params={"session_hash": session}) as response:
        for line in response.iter_lines():
            message = json.loads(line[6:]) if line.startswith("data: ") else {}
            if message.get("msg") == "process_generating":
                (output,) = message["output"]["data"]
                parcel = apply_diff(parcel, output) if parcel else output
                events += parcel["events"]
    return events

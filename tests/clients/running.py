"""Runs a program that uses a real client, unpatched, in the clients' own environment."""

import json
import os
import subprocess

from harness.servers import ROOT, free_port

PYTHON = ROOT / ".venv-clients" / "bin" / "python"


def run_client(name, app, *turns):
    """With no key for any cloud, and no way out of this machine."""
    variables = {key: value for key, value in os.environ.items() if not key.startswith(("OPENAI_", "LIVEKIT_", "LANG"))}
    nowhere = dict.fromkeys(["HTTPS_PROXY", "https_proxy"], f"http://127.0.0.1:{free_port()}")
    variables |= nowhere | dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1")
    command = [PYTHON, ROOT / "tests" / "clients" / "programs" / f"with_{name}.py", f"{app.url}/v1", *turns]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=400, check=False)
    assert done.returncode == 0, done.stderr[-6000:]
    return json.loads(done.stdout.splitlines()[-1]).values()

"""How many true readings of the consent passage are accepted, and how many others. See docs/voices.md."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from backend.voices.consent import objection_to
from harness.readings import REFUSALS, challenge_of, heard
from harness.servers import cpu_engines, running_app, write_profile

_FIRST_SEED = 1000  # the check was tuned on those below


def measure_consent(client, readings, refusals):
    """The true readings that were accepted, and the refusals and readings of another passage that were."""

    def read(number):
        challenge = challenge_of(seed := _FIRST_SEED + number)
        change = str if number < readings else REFUSALS[number % len(REFUSALS)]
        objection = objection_to(challenge, words := heard(client, change(challenge.passage), seed))
        if bool(objection) == (number < readings):
            print(f"    {challenge.words}: {words} -> {objection}")
        return not objection, not objection_to(challenge_of(seed + 1), words)

    with ThreadPoolExecutor(2) as pool:
        its_own, another = zip(*pool.map(read, range(readings + refusals)), strict=True)
    return sum(its_own[:readings]), sum(its_own[readings:]) + sum(another)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        profile = write_profile(folder, **cpu_engines("whisper", "piper"))
        with running_app(profile, Path(folder, "data")) as app:
            true, false = measure_consent(app.client(), 120, 32)
    print(f"Accepted: {true} of 120 true readings, and {false} of 32 refusals and 152 readings of another passage.")

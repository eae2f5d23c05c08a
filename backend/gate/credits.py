"""The credits that models' licences ask a product to show. docs/models.md lists the licences."""

import re
from collections.abc import Iterable

_CC_BY = "CC BY 4.0 (creativecommons.org/licenses/by/4.0)"
# By a pattern for the name of a model or of a Piper voice.
_CREDITS = {
    r"(?<![^\W_])llama[\W_]?[34](?![^\W_])": "Built with Llama",
    r"^siwis$": "The French voice is Piper's siwis, trained on Hi-Fi TTS and on the SIWIS database "
    f"(datashare.is.ed.ac.uk/handle/10283/2353), under {_CC_BY}",
    r"^serena$": f"The Italian voice is Piper's serena, trained on committa/serena-synthetic-it-27h, under {_CC_BY}",
    r"nvidia/parakeet": f"Parakeet is by NVIDIA, under {_CC_BY}",
    r"kyutai/pocket-tts": f"Pocket TTS is by Kyutai, under {_CC_BY}",
}


def licence_credits(names: Iterable[str]) -> list[str]:
    """Returns the credits for these models and voices."""
    lowered = [name.lower() for name in names]
    return [credit for pattern, credit in _CREDITS.items() if any(re.search(pattern, name) for name in lowered)]

"""Omnibooth: flags, then settings, then the backend, then the page and the API."""

import argparse
import logging
import sys
from contextlib import suppress

from pydantic import ValidationError

from backend.errors import SetupError
from backend.hardware import choose_profile, find_card
from backend.profile import explain
from backend.settings import Settings


def parse_flags(arguments: list[str] | None) -> dict[str, str]:
    parser = argparse.ArgumentParser(
        prog="omnibooth",
        description="Talk to open speech and vision models in the browser.",
        epilog="Each flag is also a variable: --data-dir is OMNIBOOTH_DATA_DIR.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--host", help="the address to serve on (127.0.0.1; all addresses on a Space)")
    parser.add_argument("--port", help="the port to serve on (7860)")
    parser.add_argument("--profile", metavar="NAME|FILE", help="auto, cpu, workstation, gpu, gpu-full or a TOML file")
    parser.add_argument("--data-dir", metavar="DIR", help="where voices and logs are kept")
    parser.add_argument("--api-key", metavar="KEY", help="let in only those who give this key")
    parser.add_argument("--auth", metavar="USER:PASSWORD", help="let in only those who log in")
    parser.add_argument("--share", action="store_true", help="make a public HTTPS link through Gradio's tunnel")
    parser.add_argument("--consent", choices=["attested", "spoken"], help="how a visitor consents to cloning")
    return vars(parser.parse_args(arguments))


def run(settings: Settings) -> None:
    # These imports take seconds, and --help should not.
    from backend.api import create_api
    from backend.booth import Booth
    from backend.serving import serve, take_port
    from backend.showcase import load_showcase
    from ui import mount_page

    port = take_port(settings)
    card = find_card()
    profile = choose_profile(settings.profile, card)
    logging.info("Profile %s%s", profile.name, f", because {profile.why}" if profile.why else "")
    booth = Booth(settings, profile, card)
    serve(mount_page(create_api(booth), booth, load_showcase()), port, settings)


def main(arguments: list[str] | None = None) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("httpx").setLevel(logging.WARNING)
    try:
        with suppress(KeyboardInterrupt):
            run(Settings(**parse_flags(arguments)))  # type: ignore[arg-type]
    except ValidationError as error:
        sys.exit(f"omnibooth: {explain(error.errors())} See omnibooth --help.")
    except SetupError as error:
        sys.exit(f"omnibooth: {error}")


if __name__ == "__main__":
    main()

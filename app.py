"""Omnibooth: flags, then settings, then the backend, then the page and the API."""

import argparse
import asyncio
import logging
import os
import sys
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from backend.config.settings import Settings
from backend.config.toml_files import explain
from backend.errors import SetupError


def _parse_flags(arguments: list[str] | None) -> dict[str, Any]:
    # Only the flags that were given appear, so that the variables can fill in the rest.
    flags = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    flags.add_argument("--host", help="the address to serve on (127.0.0.1; all addresses on a Space)")
    flags.add_argument("--port", help="the port to serve on (7860)")
    flags.add_argument(
        "--profile", metavar="NAME|FILE", help="auto, cpu, cpu-large, laptop, workstation, gpu, gpu-full, or TOML"
    )
    for role in ("listen", "respond", "speak"):
        flags.add_argument(
            f"--{role}",
            action="append",
            metavar="[NAME=]MODEL",
            help=f"{role} with this Hub id, folder, adapter, file or URL; can be repeated",
        )
    flags.add_argument("--base-model", action="append", metavar="[NAME=]MODEL", help="the base model of an adapter")
    flags.add_argument("--trust-remote-code", action="store_true", help="let those models run code of their own")
    flags.add_argument("--showcase", metavar="FILE", help="a TOML file: the page's look, and its assistant")
    flags.add_argument("--data-dir", metavar="DIR", help="where voices and logs are kept")
    flags.add_argument("--api-key", metavar="KEY", help="let in only those who give this key")
    flags.add_argument("--auth", metavar="USER:PASSWORD", help="let in only those who log in")
    flags.add_argument("--share", action="store_true", help="make a public HTTPS link through Gradio's tunnel")
    flags.add_argument("--public", action="store_true", help="the rules of --share, behind a proxy or at a venue")
    flags.add_argument(
        "--trusted-network", action="store_true", help="with --host: no spoken consent, rate limit or public word list"
    )
    flags.add_argument("--frame-ancestors", metavar="SITES", help="the only sites that may show the page in a frame")
    flags.add_argument("--operator-key", metavar="KEY", help="open the console at /console/ to those who give this key")
    flags.add_argument("--tls-cert", metavar="FILE", help="serve HTTPS with this PEM certificate")
    flags.add_argument("--tls-key", metavar="FILE", help="its key, unless that is in the same file")
    flags.add_argument("--reload", action="store_true", help="rebuild the page when its files change")
    flags.add_argument("--consent", choices=["attested", "spoken"], help="how a visitor consents to cloning")

    parser = argparse.ArgumentParser(
        prog="omnibooth",
        parents=[flags],
        description="Talk to open speech and vision models in the browser. With no command, it serves.",
        epilog="Each flag is also a variable: --data-dir is OMNIBOOTH_DATA_DIR.",
    )
    commands = parser.add_subparsers(dest="command")
    doctor = commands.add_parser("doctor", parents=[flags], help="check this machine, and every engine's answers")
    doctor.add_argument("--report", metavar="FILE", type=Path, help="also write a bug report, with no secret in it")
    commands.add_parser("download", parents=[flags], help="fetch all that the profile needs to run with no network")
    rehearse = commands.add_parser("rehearse", parents=[flags], help="put a file of questions to the showcase")
    rehearse.add_argument("questions", metavar="FILE", type=Path, help="text, CSV or TSV; an answer column scores them")
    evaluate = commands.add_parser("evaluate", parents=[flags], help="score every listener on your own clips")
    evaluate.add_argument("table", metavar="TABLE", type=Path, help="CSV or TSV, with the columns file and text")
    evaluate.add_argument("--json", metavar="FILE", type=Path, help="also write the results as JSON")
    evaluate.add_argument("--page", metavar="FILE", type=Path, default="evaluation.html", help="where the page goes")
    evaluate.add_argument("--babble", metavar="DB", type=float, help="mix in babble, so far below the speech")
    adopt = commands.add_parser("adopt", parents=[flags], help="take over edits and log rows that are stored elsewhere")
    adopt.add_argument("name", metavar="NAME", nargs="?", help="which, if the notices at start name several")
    watermark = commands.add_parser("watermark", help="say whether a recording has the watermark of cloned speech")
    watermark.add_argument("file", metavar="FILE", type=Path)
    space = commands.add_parser("space", parents=[flags], help="publish as a Hugging Face Space")
    space.add_argument("name", metavar="OWNER/NAME")
    space.add_argument("--gpu", action="store_true", help="a Docker Space for a GPU, not a Gradio Space for a CPU")
    space.add_argument("--private", action="store_true", help="create it as a private Space")
    space.add_argument("--publish-weights", action="store_true", help="put local weights in a public Space")
    space.add_argument("--yes", action="store_true", help="do not ask before making its files public")
    space.add_argument("--dry-run", metavar="DIR", type=Path, help="write its files here and publish nothing")
    # A subcommand's repeated flag would otherwise replace what was given before the subcommand.
    return vars(parser.parse_args(arguments)) | vars(flags.parse_known_args(arguments)[0])


def _serve(settings: Settings) -> None:
    from backend.api import create_api
    from backend.api.serving import check_certificate, check_data_dir, claim_data_dir, join_address, serve, take_port
    from backend.booth import Booth
    from backend.commands.auto_profile import choose_profile
    from backend.config.hardware import find_card
    from backend.engines.fleet import Fleet
    from backend.showcase.edit_store import EditedShowcase
    from backend.voices.catalogue import default_reference

    check_certificate(settings)
    check_data_dir(settings)
    claim_data_dir(settings, alone=False)
    port, showcase, card = take_port(settings), EditedShowcase.open(settings), find_card()
    profile = choose_profile(settings, card)
    logging.info("Profile %s%s", profile.name, f", because {profile.why}" if profile.why else "")
    booth = Booth(settings, Fleet(profile, settings, card, default_reference()), showcase)
    from ui import mount_page, open_tunnel

    join_at = open_tunnel(settings) if settings.share else join_address(settings)
    serve(mount_page(create_api(booth), booth, join_at), port, settings, join_at, booth.turns)


def _run(flags: dict[str, Any]) -> bool:
    """Runs a command, and returns whether it succeeded. Imports are deferred, so that --help stays quick."""
    command = flags.pop("command")
    own_flags = {name: flags.pop(name) for name in list(flags) if name not in Settings.model_fields}
    settings = Settings(**flags)
    logging.basicConfig(level="ERROR" if command else "INFO", format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    for library in ("httpx", "httpx2", "mcp"):  # each logs every request
        logging.getLogger(library).setLevel(logging.WARNING)
    if command == "adopt":
        from backend.commands.adopt import adopt

        asyncio.run(adopt(settings, **own_flags))
        return True
    if command == "evaluate":
        from backend.commands.evaluate import evaluate

        asyncio.run(evaluate(settings, **own_flags))
        return True
    if settings.showcase and command != "watermark":
        from backend.strays import find_strays

        for stray in find_strays(settings):
            print(stray.notice(settings), file=sys.stderr, flush=True)
    if command == "doctor":
        from backend.commands.doctor import doctor

        return asyncio.run(doctor(settings, **own_flags))
    if command == "watermark":
        from backend.commands.watermark import check_watermark

        return check_watermark(**own_flags)
    if command == "download":
        from backend.commands.download import download

        return asyncio.run(download(settings))
    if command == "rehearse":
        from backend.commands.rehearse import rehearse

        return asyncio.run(rehearse(settings, **own_flags))
    if command == "space":
        from backend.commands.space import space

        space(settings, **own_flags)
    else:
        _serve(settings)
    return True


def main(arguments: list[str] | None = None) -> None:
    if os.name == "nt":
        sys.exit("omnibooth: It does not run on Windows itself: install and run it inside WSL.")
    try:
        sys.exit(0 if _run(_parse_flags(arguments)) else 1)
    except ValidationError as error:
        sys.exit(f"omnibooth: {explain(error.errors())} See omnibooth --help.")
    except SetupError as error:
        sys.exit(f"omnibooth: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()

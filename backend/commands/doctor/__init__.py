"""omnibooth doctor: everything that could go wrong at a show, found the evening before."""

from pathlib import Path

from backend.booth import Booth
from backend.commands.auto_profile import choose_profile
from backend.commands.doctor import machine
from backend.commands.doctor.engines import check_engine
from backend.commands.doctor.findings import Findings
from backend.commands.doctor.report import write_report
from backend.commands.doctor.showcase import check_examples, check_policy, check_tabs, read_showcase
from backend.commands.download import until_settled
from backend.config.hardware import find_card
from backend.config.settings import Settings
from backend.engines.fleet import Fleet
from backend.voices.catalogue import default_reference


async def doctor(settings: Settings, report: Path | None) -> bool:
    """Runs every check, and returns whether all passed."""
    findings, card, fleet = Findings(), find_card(), None
    if report:
        write_report(report, settings, findings, None)  # fails early if the path cannot be written
    try:
        machine.check_hardware(findings, card)
        machine.check_install_path(findings)
        machine.check_serving(findings, settings)
        showcase = read_showcase(findings, settings)
        with findings.checking("Profile"):
            profile = choose_profile(settings, card)
            fleet = Fleet(profile, settings, card, default_reference())
            findings.ok("Profile", profile.name + (f", because {profile.why}" if profile.why else ""))
        unlimited = settings.model_copy(update={"public_turns_a_minute": 10_000})  # it runs as one visitor
        booth = Booth(unlimited, fleet, showcase) if fleet else None
        if booth and fleet and machine.check_capacity(findings, settings, fleet):
            await _check_running(findings, booth, fleet)
        else:
            findings.warn("Engines", "Not tried, because of the failures above.")
        print(f"\n{findings.verdict}")
    finally:
        if report:
            write_report(report, settings, findings, fleet)
            print(f"Wrote {report}.")
    return not findings.failures


async def _check_running(findings: Findings, booth: Booth, fleet: Fleet) -> None:
    async with booth.running():
        await until_settled(fleet)
        for engine in (*fleet.replaced, *fleet.engines.values()):
            await check_engine(findings, booth, engine, engine in fleet.replaced)
        machine.report_memory(findings)
        await check_policy(findings, booth)
        await check_examples(findings, booth, check_tabs(findings, booth))

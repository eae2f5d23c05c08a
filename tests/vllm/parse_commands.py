"""Gives each launch command to its server's own parser, and prints what it understood: parse_commands.py JSON."""

import json
import sys

from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm_omni.config.stage_config import load_deploy_config
from vllm_omni.entrypoints.cli.serve import OmniServeCommand
from vllm_omni.utils.tracking_parser import TrackingArgumentParser


def understood(arguments):
    is_omni = "--omni" in arguments
    parser, command = (
        (TrackingArgumentParser(), OmniServeCommand()) if is_omni else (FlexibleArgumentParser(), ServeSubcommand())
    )
    command.subparser_init(parser.add_subparsers(dest="subparser"))
    parsed = parser.parse_args(arguments)
    command.validate(parsed)
    facts = {name: getattr(parsed, name) for name in ("host", "port", "tensor_parallel_size")}
    if not is_omni:
        return facts | {"share": parsed.gpu_memory_utilization}
    (connector,) = load_deploy_config(parsed.deploy_config).connectors.values()
    share = sum(stage["gpu_memory_utilization"] for stage in parsed.stage_overrides.values())
    return facts | {"share": share, "chunks": connector["extra"]}


if __name__ == "__main__":
    print(json.dumps([understood(arguments) for arguments in json.loads(sys.argv[1])]))

"""The text of `--help`, from `help.json`, which `make docs` generates so that help imports no settings class."""

import json
import shutil
import textwrap
from functools import cache
from pathlib import Path
from typing import Any

HELP_PATH = Path(__file__).with_name("help.json")
SWEEP_FLAGS = ("-m", "--multirun")
MIN_WIDTH = 60
OVERVIEW = """inhand turns an object into a trained detector with no manual labelling.

usage: inhand COMMAND key=value ...

{commands}

To start:
  inhand run                  the whole job on a simulated robot, in five minutes
  inhand run photos=parts/    your own parts, from ten photos in each parts/NAME/
  inhand studio run=runs/run  inspect the result in a browser

`inhand COMMAND --help` lists a command's keys, and `inhand --help GROUP` a group's, such as synth or model.
With -m, key=a,b runs once for each value."""


@cache
def load_help() -> dict[str, Any]:
    """`commands` and `groups` have the help of each key, and `recipe_keys` the keys that each recipe reads."""
    return json.loads(HELP_PATH.read_bytes())


def get_usage_example(command: str) -> str:
    return f"inhand {command} {load_help()['commands'][command]['examples'][0]}"


def format_overview() -> str:
    summaries = {name: command["summary"] for name, command in load_help()["commands"].items()}
    return OVERVIEW.format(commands=_format_table(summaries))


def format_command_help(name: str) -> str:
    command = load_help()["commands"][name]
    examples = "".join(f"\n  inhand {name} {arguments}" for arguments in command["examples"])
    sections = [f"{title}:\n{_format_table(keys)}" for title, keys in command["sections"].items()]
    footer = "`inhand COMMAND --help GROUP` lists the keys under a group."
    return "\n\n".join(
        [command["summary"], f"usage: inhand {name} key=value ...", f"Examples:{examples}", *sections, footer]
    )


def format_group_help(group: str) -> str:
    return _format_table(load_help()["groups"][group])


def _format_table(rows: dict[str, str]) -> str:
    width = max(shutil.get_terminal_size().columns, MIN_WIDTH)
    key_width = min(max(map(len, rows)), width // 3)
    indent = " " * (key_width + 4)
    return "\n".join(
        textwrap.fill(f"  {key:<{key_width}}  {text}", width, subsequent_indent=indent) for key, text in rows.items()
    )

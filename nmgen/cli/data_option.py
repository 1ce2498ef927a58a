"""The option that names a data file."""

import argparse
from pathlib import Path


def add_data_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--data", type=Path, metavar="FILE", help="a data file, in place of that of $DATA"
    )

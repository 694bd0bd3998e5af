import argparse
from pathlib import Path

from tidy.journal import record
from tidy.sorting import sort_files

parser = argparse.ArgumentParser("tidy")
parser.add_argument("folder", type=Path)
parser.add_argument("--lower", action="store_true")
arguments = parser.parse_args()
for line in sort_files(arguments.folder, arguments.lower):
    print(line)
    record(arguments.folder, line)

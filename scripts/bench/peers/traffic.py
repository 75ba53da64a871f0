"""A Streaming job that sums the bytes served by day and page: traffic.py map|reduce."""

import sys
from itertools import groupby


def mapper():
    for line in sys.stdin:
        fields = line.split()
        sys.stdout.write(f"{fields[3][1:12]}{fields[6]}\t{fields[9]}\n")


def reducer():
    for key, records in groupby((line.split("\t") for line in sys.stdin), key=lambda record: record[0]):
        sys.stdout.write(f"{key}\t{sum(int(size) for _, size in records)}\n")


{"map": mapper, "reduce": reducer}[sys.argv[1]]()

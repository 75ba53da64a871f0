#!/usr/bin/env python3
"""Reads "path TAB bytes", sorted by path, and writes "path TAB requests TAB bytes"."""
import itertools
import sys

rows = (line.rstrip(b"\n").split(b"\t") for line in sys.stdin.buffer)
for path, group in itertools.groupby(rows, key=lambda row: row[0]):
    requests = total = 0
    for _, size in group:
        requests += 1
        total += int(size)
    sys.stdout.buffer.write(b"%s\t%d\t%d\n" % (path, requests, total))

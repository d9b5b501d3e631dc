#!/usr/bin/env python3
"""Prints a random walk as CSV: bars.py FIRST_DATE BARS HOURS_IN_A_BAR"""

import random
import sys
from datetime import datetime, timedelta

draw = random.Random(1)
close = 100.0
print("time,open,high,low,close,volume")
for bar in range(int(sys.argv[2])):
    time = datetime.fromisoformat(sys.argv[1]) + timedelta(hours=bar * int(sys.argv[3]))
    path = [close] + [close := close * draw.gauss(1, 0.002) for _ in range(4)]
    prices = ",".join(f"{price:.2f}" for price in (path[0], max(path), min(path), close))
    print(f"{time.isoformat()}Z,{prices},{draw.randint(50_000, 90_000)}")

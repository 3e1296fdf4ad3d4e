"""Prints `jobs.csv`: a made-up week of three teams' jobs, for 16 nodes of 8 GPUs."""

from random import Random

HOUR = 3600
# Each namespace: jobs a day, their median hours, and their sizes as pods and GPUs of each.
TEAMS = {
    "research": (40, 2.0, [(1, 1), (1, 1), (1, 2), (1, 4), (1, 8)]),
    "speech": (12, 3.0, [(1, 4), (1, 8), (1, 8), (2, 8)]),
    "vision": (5, 4.0, [(1, 8), (2, 8), (4, 8), (8, 8)]),
}

random, rows = Random(1), []
for namespace, (daily, hours, sizes) in TEAMS.items():
    for _ in range(7 * daily):
        submitted = round(HOUR * (24 * random.randrange(7) + random.triangular(0, 24, 10)))
        duration = round(HOUR * hours * random.lognormvariate(0, 0.8))
        estimate = f"{int(duration * random.uniform(1, 2) / HOUR) + 1}h"
        priority = random.choice([0, 0, 0, 100])
        size = random.choice(sizes)
        rows.append((submitted, duration, *size, namespace, priority, estimate, "1h"))

print("submitted,duration,pods,gpus,namespace,priority,estimate,checkpoint_interval")
for row in sorted(rows):
    print(*row, sep=",")

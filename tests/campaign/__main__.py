"""Plays many histories, or replays one."""

import argparse
import os
import random
import sys
import time
from collections import Counter
from multiprocessing import Pool

from tests.campaign.history import History


def _play(seed):
    began = time.process_time()
    history = History.of(seed).play()
    figures = Counter(
        {
            "requests": sum(entry.principal != "operator" for entry in history.cloud.log),
            "faults": history.injected.total(),
            "CPU seconds": time.process_time() - began,
        }
    )
    return seed, history.violations, figures, history.sweeps_to_settle


def main(arguments=None):
    parser = argparse.ArgumentParser("python -m tests.campaign", description=__doc__)
    parser.add_argument("--histories", type=int, default=1, help="how many (default: 1, with its trace)")
    parser.add_argument(
        "--seed", type=int, default=random.randrange(10**9), help="the first (default: random)"
    )
    parser.add_argument("--processes", type=int, default=os.cpu_count(), help="default: one for each core")
    options = parser.parse_args(arguments)
    if min(options.histories, options.processes) < 1:
        parser.error("--histories and --processes must be at least 1")
    seeds = range(options.seed, options.seed + options.histories)
    print(f"Seeds {seeds[0]} to {seeds[-1]}", flush=True)
    failed, totals, most_sweeps = [], Counter(), 0
    with Pool(min(options.processes, len(seeds))) as pool:
        for done, (seed, violations, figures, sweeps) in enumerate(pool.imap(_play, seeds, 10), start=1):
            totals += figures
            most_sweeps = max(most_sweeps, sweeps)
            if violations:
                failed.append(seed)
                print(f"Seed {seed}: {violations[0]}", flush=True)
            if done % 500 == 0:
                print(f"{done} played, {len(failed)} failed", file=sys.stderr)
    if failed or len(seeds) == 1:
        shown = (failed or seeds)[0]
        print(History.of(shown).play().trace())
        print(f"Replay it with: python -m tests.campaign --seed {shown}")
    each = ", ".join(f"{total / len(seeds):.3g} {name}" for name, total in totals.items())
    print(
        f"{len(seeds)} histories, {len(failed)} failed. Each on average: {each}. Most sweeps: {most_sweeps}."
    )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

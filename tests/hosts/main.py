"""Runs a trial for each set-up in the manual, and prints what each host offers its model."""

import argparse
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import manual
from hosts import HOSTS
from paths import LOGS
from survey import Survey

UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]


def run_trial(key: str, transport: str) -> subprocess.CompletedProcess[str]:
    logs = LOGS / f"{key}-{transport}"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)
    trial = [sys.executable, str(Path(__file__).with_name("trial.py")), key, transport, str(logs)]
    outcome = subprocess.run(UNSHARE + trial, check=False, capture_output=True, text=True)
    if outcome.returncode == 0:
        report = f"ok      {key} over {transport}"
    else:
        report = f"FAILED  {key} over {transport}: {outcome.stderr.strip()}\n        See {logs}"
    print(report, flush=True)
    return outcome


def print_surveys(surveys: dict[str, Survey]) -> None:
    headings = ["Host", *next(iter(surveys.values())).columns]
    rows = [headings, ["---"] * len(headings)]
    rows += [[name, *survey.columns.values()] for name, survey in surveys.items()]
    print()
    for row in rows:
        print(f"| {' | '.join(row)} |")
    for name, survey in surveys.items():
        if survey.differences:
            print(f"\n{name} changes the tools:", *survey.differences, sep="\n  ")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tests/hosts/run")
    parser.add_argument("hosts", nargs="*", metavar="HOST", help=f"any of {', '.join(HOSTS)}")
    parser.add_argument("--jobs", type=int, default=3, help="how many trials run at once")
    arguments = parser.parse_args()
    if unknown := set(arguments.hosts) - set(HOSTS):
        parser.error(f"no such host: {', '.join(unknown)}")

    with ThreadPoolExecutor(arguments.jobs) as pool:
        trials = [
            (key, pool.submit(run_trial, key, transport))
            for key in arguments.hosts or HOSTS
            for transport in manual.setups(HOSTS[key].name)
        ]
    surveys = {}
    for key, trial in trials:
        if output := trial.result().stdout:
            surveys[HOSTS[key].name] = Survey(**json.loads(output))
    if surveys:
        print_surveys(surveys)
    if any(trial.result().returncode != 0 for _, trial in trials):
        sys.exit(1)


if __name__ == "__main__":
    main()

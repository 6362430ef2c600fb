"""Measure the gateway: python -m benchmarks.gateway [loss] [memory] [churn] [throughput] [delay]"""

import argparse

from benchmarks.gateway import churn, delay, loss, memory, throughput

MEASUREMENTS = {
    "loss": loss,
    "memory": memory,
    "churn": churn,
    "throughput": throughput,
    "delay": delay,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MEASUREMENTS), help="default: all")
    names = parser.parse_args().names
    if unknown := set(names) - set(MEASUREMENTS):
        parser.error(f"there is no measurement {unknown.pop()}")
    for name in names:
        print(f"\n## {name.title()}\n")
        for number, row in enumerate(MEASUREMENTS[name].rows()):
            if number == 0:
                print("|", " | ".join(row), "|\n" + "|---" * len(row) + "|")
            print("|", " | ".join(row.values()), "|", flush=True)


if __name__ == "__main__":
    main()

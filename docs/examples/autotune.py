"""An autotuner: it finds the cheapest correct candidate among some that are wrong, crash or never end."""

import random

import wexec

SHELL_SORT = """
export function sort(numbers) {
  for (let gap = numbers.length; gap > 1; ) {
    gap = %s;
    for (let i = gap; i < numbers.length; i++)
      for (let j = i; j >= gap && numbers[j - gap] > numbers[j]; j -= gap)
        [numbers[j - gap], numbers[j]] = [numbers[j], numbers[j - gap]];
  }
  return numbers;
}
"""
NEXT_GAPS = ["1", "gap >> 1", "Math.ceil(gap / 2.3)", "gap", "0", "gap.half()"]


def main() -> None:
    numbers = random.Random(1).sample(range(100_000), 1000)
    costs = {}
    # Fuel counts instructions, so it does not depend on what else the machine is doing.
    with wexec.Pool(fuel=2_000_000_000) as pool:
        runs = {gap: pool.script("javascript", SHELL_SORT % gap).submit_function("sort", numbers) for gap in NEXT_GAPS}
        for gap, run in runs.items():
            outcome = run.result()
            if outcome.output == sorted(numbers):
                costs[gap] = outcome.usage.fuel or 0
                print(f"{gap}: {costs[gap]:,} units of fuel")
            else:
                print(f"{gap}: {'wrong' if outcome.ok else outcome.status}")
    print("best:", min(costs, key=costs.__getitem__))


if __name__ == "__main__":
    main()

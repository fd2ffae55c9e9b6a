"""A comparison of the lint with the simulator shows nothing unless each of them often has its say."""

from collections import Counter


def find_shortfalls(totals: Counter[str], count: int, least: dict[str, float]) -> list[str]:
    """`least` has the share of the `count` subjects that must be of each kind."""
    return [
        f"TOO FEW: {totals[kind]} of {count} are {kind}, and {share:.0%} must be"
        for kind, share in least.items()
        if totals[kind] < share * count
    ]

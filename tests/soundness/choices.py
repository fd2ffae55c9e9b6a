"""Draws the choices and the names of one kernel."""

from random import Random


class Choices:
    """Each choice has a safe form, and slips from it with the chance `risk`."""

    def __init__(self, random: Random, risk: float) -> None:
        self.random = random
        self.risk = risk
        self.names = 0

    def slip(self, safe: str, *others: str) -> str:
        return self.random.choice(others) if self.random.random() < self.risk else safe

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

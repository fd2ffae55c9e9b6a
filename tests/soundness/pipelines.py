"""Draws kernels with producers: what fills their slots, who reads them, and the control flow that both follow."""

from random import Random

from choices import Choices


class PipelinedKernel(Choices):
    def __init__(self, random: Random, risk: float) -> None:
        super().__init__(random, risk)
        self.threads = random.choice([32, 64, 128])
        self.producers = random.choice([count for count in (32, 64, 128) if count <= self.threads])
        self.stages = random.choice([2, 2, 3])

    def common(self, rounds: list[str]) -> str:
        """A number that the whole block should agree on."""
        own = self.slip("lane", "thread", "warp")
        return self.random.choice(
            [
                self.slip(self.random.choice(["N", "p", "block.x", *rounds]), "warp", "lane / 31"),
                f"cast<int>(ids[{self.slip(self.random.choice(['3', 'block.x % 8']), 'warp % 8')}])",
                f"cast<int>(warp_max(cast<u32>({own} + p))) % 5",
                f"popcount(ballot({own} < 7 * p))",
                f"({self.slip('block_any', 'warp_any')}(thread == 5 * p) ? 3 : 0)",
            ]
        )

    def fill_row(self, slot: str) -> str:
        step = self.slip("block.size", str(self.producers // 2), str(2 * self.producers))
        end = self.slip("64", "63", "65")
        if self.random.random() < 0.5:
            return f"for i in thread .. {end} step {step} {{ {slot}[i] = N > 0 ? x[i % N] : 0.0; }}"
        source = self.slip("min(i, N - 1)", "i")
        copy = f"for i in thread .. {end} step {step} {{ copy_async<1>({slot}, i, x, {source}, i < N); }}"
        zeros = self.slip(f"for i in thread .. 64 step block.size {{ {slot}[i] = 0; }}", "")
        return f"if N > 0 {{ {copy} }} else {{ {zeros} }}"

    def row(self, _: list[str]) -> list[str]:
        slots = [self.name("row") for _ in range(int(self.slip(self.random.choice("112"), "4")))]
        reads = [f"{slot}[(thread + {self.random.randrange(64)}) % {self.slip('64', '65')}]" for slot in slots]
        return [
            *(f"produce {slot} from rows {{ {self.fill_row(slot)} }}" for slot in slots),
            f"acc += {' + '.join(reads)};",
        ]

    def copied(self, rounds: list[str]) -> list[str]:
        slot = self.name("tile")
        row = self.random.choice(["0", "1", *rounds, self.slip("max(p, 0)", "p", "lane")])
        column = self.slip("4", "2", "-4")
        whole = f"{self.slip('copy_tile', 'warp_copy_tile')}({slot}, m, {row}, {column});"
        start = f"i in 8 * warp .. {self.slip('16', '8')} step block.size / {self.slip('4', '8')}"
        pieces = f"for {start} {{ warp_copy_tile({slot}[i .. i + 8], m, {row}, {column}); }}"
        test = f"aligned(m, {self.slip('16', '8')}) && multiple_of(C, {self.slip('4', '2')})"
        fill = f"produce {slot} from tiles {{ {self.random.choice([whole, pieces])} }}"
        return [f"if {test} {{ {fill} acc += {slot}[lane % 16, thread % 8]; }}"]

    def multiplied(self, _: list[str]) -> list[str]:
        slot, first = self.name("halves"), self.slip("16 * (warp % 2)", "16 * (lane % 2)", "4", "24")
        fill = f"for i in thread .. {self.slip('512', '256')} step block.size {{ {slot}[i / 16, i % 16] = 1; }}"
        product = f"acc += dot({slot}[{first} .. {first} + 16], transpose({slot})).values[0];"
        return [f"produce {slot} from halves {{ {fill} }}", f"if {self.slip('warp != 1', 'lane != 1')} {{ {product} }}"]

    def loop(self, rounds: list[str]) -> list[str]:
        index = self.name("round")
        inner = [*rounds, index]
        jump = f"if {self.common(inner)} == 2 {{ {self.random.choice(['break', 'continue'])}; }}"
        lines = [*self.block(inner), *([jump] if self.random.random() < 0.5 else []), *self.block(inner)]
        return [f"for {index} in 0 .. min({self.common(rounds)}, 5) {{", *lines, "}"]

    def branch(self, rounds: list[str]) -> list[str]:
        return [f"if {self.common(rounds)} % 2 == 0 {{", *self.block(rounds), "} else {", *self.row(rounds), "}"]

    def block(self, rounds: list[str]) -> list[str]:
        kinds = [self.row, self.row, self.copied, self.multiplied]
        return self.random.choice(kinds + ([self.loop, self.loop, self.branch] if self.names < 4 else []))(rounds)

    def draw(self, operands: str) -> str:
        lines = [
            f"kernel main(x: view<f32>[N], {operands}, out y: view<f32>[N]) where range(p, -2, 9)",
            f"  launch grid(ceil_div(N, {self.threads})) block({self.threads}) producers({self.producers}) {{",
            f"pipeline rows: f32[64] stages {self.stages};",
            f"pipeline tiles: f32[16, 8] stages {self.stages};",
            f"pipeline halves: f16[32, 16] stages {self.random.choice([1, 2])};",
            "var acc = 0.0;",
            *self.block([]),
            *self.block([]),
            f"let n = {self.threads} * block.x + thread;",
            "if n < N { y[n] = acc; }",
            "}",
        ]
        return "\n".join([*lines, ""])

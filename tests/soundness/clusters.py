"""Draws kernels with clusters: who writes to which block, what orders that, and which tiles the blocks share."""

from collections.abc import Callable
from random import Random

from choices import Choices


class ClusteredKernel(Choices):
    def __init__(self, random: Random, risk: float) -> None:
        super().__init__(random, risk)
        self.blocks = random.choice([2, 2, 3, 4])
        self.threads = random.choice([32, 64])
        self.has_producers = random.random() < 0.5

    def common(self, rounds: list[str]) -> str:
        """A number that the whole cluster should agree on."""
        cluster = self.slip(f"block.x / {self.blocks}", "block.x", "rank", f"(block.x + 1) / {self.blocks}")
        own = self.slip("N", "(block_any(rank == 1) ? 3 : 0)", "popcount(ballot(lane < rank))", "warp")
        return self.random.choice([cluster, own, "p", f"cast<int>(ids[{cluster} % 8])", *rounds])

    def barrier(self) -> str:
        return self.slip("cluster_barrier();", "", "barrier();", "if rank == 0 { cluster_barrier(); }")

    def peer(self) -> str:
        """Another block for each block."""
        hop = self.random.choice(["1", "2", "p", "thread"])
        return self.slip(f"(rank + {hop}) % {self.blocks}", "0", "rank + 1", f"rank / 2 % {self.blocks}")

    def traded(self, _: list[str]) -> list[str]:
        array = self.name("parts")
        neighbour = f"(rank + 1) % {self.blocks}"
        writer = self.slip(self.random.choice(["rank", neighbour]), "0", "rank / 2", "rank + 1")
        return [
            f"shared {array}: f32[{self.blocks}, {self.threads}] distributed;",
            f"{array}[{writer}, thread] = acc + 1;",
            self.barrier(),
            f"acc += {array}[{self.peer()}, (thread + 5) % {self.threads}];",
            *[f"if {array}[{self.slip('1', 'rank')}, 3] > 1.5 {{ cluster_barrier(); }}"] * (not self.has_producers),
            self.barrier(),
        ]

    def gathered(self, _: list[str]) -> list[str]:
        array = self.name("rows")
        row = self.slip("rank", "0", "rank / 2")
        end = self.slip(str(self.blocks), str(self.blocks - 1))
        return [
            f"shared {array}: f32[{self.blocks}, {self.blocks}, {self.threads}] distributed;",
            f"for to in 0 .. {end} {{ {array}[to, {row}, thread] = acc; }}",
            self.barrier(),
            f"for from in 0 .. {self.blocks} {{ acc += {array}[rank, from, thread]; }}",
            self.barrier(),
        ]

    def counted(self, _: list[str]) -> list[str]:
        array = self.name("counts")
        return [
            f"shared {array}: i32[{self.blocks}, 4] distributed;",
            f"if thread == 0 {{ {array}[rank, 0] = 0; }}",
            self.barrier(),
            f"atomic_add({array}[{self.peer()}], 0, 1);",
            self.barrier(),
            f"acc += cast<f32>({array}[rank, 0]);",
            self.barrier(),
        ]

    def through_output(self, _: list[str]) -> list[str]:
        first = self.slip(f"block.x / {self.blocks} * {self.blocks}", "0", "block.x / 2 * 2")
        other = f"{self.threads} * ({first} + {self.peer()}) + thread"
        return ["if n < N { y[n] = acc; }", self.barrier(), f"if {other} < N {{ acc += y[{other}]; }}", self.barrier()]

    def multicast(self, rounds: list[str]) -> list[str]:
        slot, row = self.name("tile"), self.name("row")
        fill = f"produce {slot} from tiles {{ copy_tile({slot}, m, {row}, 0); }}"
        return [
            f"let {row} = max({self.common(rounds)}, 0);",
            f"if aligned(m, 16) && multiple_of(C, 4) {{ {fill} acc += {slot}[lane % 16, thread % 8]; }}",
        ]

    def loop(self, rounds: list[str]) -> list[str]:
        index = self.name("round")
        inner = [*rounds, index]
        jump = f"if {self.common(inner)} == 2 {{ {self.random.choice(['break', 'continue'])}; }}"
        lines = [*self.block(inner), *([jump] if self.random.random() < 0.3 else [])]
        return [f"for {index} in 0 .. min({self.common(rounds)}, 4) {{", *lines, "}"]

    def branch(self, rounds: list[str]) -> list[str]:
        return [f"if {self.common(rounds)} % 2 == 0 {{", *self.block(rounds), "}"]

    def block(self, rounds: list[str]) -> list[str]:
        kinds: list[Callable[[list[str]], list[str]]] = [self.traded, self.gathered, self.counted, self.through_output]
        kinds += [self.multicast] * (3 * self.has_producers) + [self.loop, self.branch] * (2 * (self.names < 3))
        return self.random.choice(kinds)(rounds)

    def draw(self, operands: str) -> str:
        grid = self.slip(f"{self.blocks} * ceil_div(N, {self.blocks * self.threads})", f"ceil_div(N, {self.threads})")
        producers = " producers(32)" * self.has_producers
        lines = [
            f"kernel main(x: view<f32>[N], {operands}, out y: view<f32>[N]) where range(p, -2, 9), arch >= 90",
            f"  launch grid({grid}) block({self.threads}) cluster({self.blocks}){producers} {{",
            *[f"pipeline tiles: f32[{8 * self.blocks}, 8] stages 2 multicast;"] * self.has_producers,
            f"let rank = block.x % {self.blocks};",
            f"let n = {self.threads} * block.x + thread;",
            "var acc = n < N ? x[n] : 0.0;",
            *self.block([]),
            *self.block([]),
            "if n < N { y[n] = acc; }",
            "}",
        ]
        return "\n".join([*lines, ""])

"""Draws the statements of kernels and motifs.

Each statement has a form that is safe, and slips from it now and then. A slip need not fault, and a safe form need not
be provable: the simulator and the lint say which is which.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random

# The length of the shared arrays and of `z`, and the largest block.
SLOTS = 128


@dataclass(frozen=True)
class Scope:
    """What a statement can use. A value is `common` if all threads of a block agree on it."""

    common: tuple[str, ...]
    own: tuple[str, ...] = ()
    # Those of the above that can be assigned.
    variables: tuple[str, ...] = ()
    is_converged: bool = True
    depth: int = 0
    loops: int = 0

    def with_value(self, name: str, is_common: bool) -> "Scope":
        return replace(self, common=(*self.common, name)) if is_common else replace(self, own=(*self.own, name))

    def inside(self, is_common: bool) -> "Scope":
        return replace(self, is_converged=self.is_converged and is_common, depth=self.depth + 1)


@dataclass
class Body:
    """The code around it declares the row `a`, the matrix `m`, `ids`, `z`, the int `p` and the float `acc`."""

    random: Random
    # How often a statement slips.
    risk: float
    threads: int
    prefix: str
    # One at most, so that no fault which is easy to see hides one which is not.
    needs_probe: bool
    motifs: list[str] = field(default_factory=list)
    arrays: set[str] = field(default_factory=set)
    promises: set[str] = field(default_factory=set)
    # Some threads may have returned.
    has_left: bool = False
    may_return: bool = True
    names: int = 0

    def pick(self, *choices: str | int) -> str:
        return str(self.random.choice(choices))

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def slip(self, safe: str, *others: str) -> str:
        return self.pick(*others) if self.chance(self.risk) else safe

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def value(self, scope: Scope, is_common: bool) -> str:
        """Mostly one that the program has computed."""
        values = scope.common if is_common else scope.common + scope.own
        variables = [name for name in scope.variables if name in values]
        return self.pick(*(variables if variables and self.chance(0.5) else values))

    def integer(self, scope: Scope, is_common: bool, depth: int = 1) -> str:
        if depth == 0 or self.chance(0.3):
            return self.pick(0, 1, 2, 3, 7) if self.chance(0.2) else self.value(scope, is_common)
        a, b = self.integer(scope, is_common, depth - 1), self.value(scope, is_common)
        small = self.pick(2, 3, 4, 5, 8, 32)
        return self.pick(
            f"({a} + {b})",
            f"({a} - {small})",
            f"({small} - {a})",
            f"({a} * {small})",
            f"({a} / {small})",
            f"({a} % {small})",
            f"ceil_div({a}, {small})",
            f"min({a}, {self.pick(b, small)})",
            f"max({a}, {self.pick(b, small)})",
            f"({self.slip(f'max({a}, 0)', a)} >> {self.pick(1, 2, 5)})",
            f"({a} % 16 {self.pick('&', '^', '|')} {small})",
            f"({a} < {small} ? {b} : {small})",
            f"cast<int>(ids[{a} % {self.slip('8', '9')}])",
            f"cast<int>(cast<{self.pick('u8', 'i8', 'i32')}>({a}))",
        )

    def condition(self, scope: Scope, is_common: bool) -> str:
        a = self.integer(scope, is_common)
        comparison = f"{a} {self.pick('<', '<=', '>', '>=', '==', '!=')} {self.pick(0, 1, 2, 4, 5, 32, 'N', 'p')}"
        if self.chance(0.6):
            return comparison
        return self.pick(
            f"(N > 0 && a[{self.slip('min', 'max')}(max({a}, 0), N - 1)] > 0.0)",
            f"ids[{a} % 8] > cast<i32>(3)",
            f"({comparison} {self.pick('&&', '||')} {self.value(scope, is_common)} % 2 == 0)",
            f"aligned({self.pick('a', 'm')}, {self.pick(8, 16)})",
            f"arch {self.pick('>=', '<')} 90",
        )

    def may_meet(self, scope: Scope) -> bool:
        return self.threads > 1 and ((scope.is_converged and not self.has_left) or self.chance(self.risk))

    def kinds(self, scope: Scope) -> dict[Callable[[Scope], list[str]], float]:
        """The statements that can stand here, with their weights."""
        kinds: dict[Callable[[Scope], list[str]], float] = {
            self.branch: 3 / (1 + scope.depth) if scope.depth < 3 else 0,
            self.loop: 3 / (1 + scope.depth) if scope.depth < 3 and scope.loops < 2 else 0,
            self.partial: 2 if scope.variables and scope.depth < 2 else 0,
            self.update: 2 + 2 * scope.loops if scope.variables else 0,
            self.read: 2,
            self.read_packet: 0.5,
            self.write: 0.7,
            self.call: 1,
            self.leave: 0.5 if self.may_return and scope.depth > 0 else 0,
        }
        if self.may_meet(scope):
            kinds |= {self.exchange: 1, self.copy: 0.4, self.meet: 0.5, self.shuffle: 1 if scope.variables else 0}
        return kinds

    def block(self, scope: Scope, count: int) -> list[str]:
        lines = []
        for _ in range(count):
            if self.chance(0.25 if scope.variables else 0.9):
                name, is_common = self.name("v"), self.chance(0.4)
                lines.append(f"var {name} = {self.integer(scope, is_common)};")
                scope = replace(scope.with_value(name, is_common), variables=(*scope.variables, name))
            kinds = self.kinds(scope)
            lines += self.random.choices(list(kinds), list(kinds.values()))[0](scope)
        return lines + (self.probe(scope) if self.needs_probe and (scope.depth == 0 or self.chance(0.1)) else [])

    def nest(self, head: str, lines: list[str]) -> list[str]:
        return [head + " {", *("  " + line for line in lines), "}"]

    def branch(self, scope: Scope) -> list[str]:
        is_common = self.chance(0.5)
        inner = scope.inside(is_common)
        lines = self.nest(f"if {self.condition(scope, is_common)}", self.block(inner, self.random.randint(1, 2)))
        return lines[:-1] + self.nest("} else", self.block(inner, 1)) if self.chance(0.3) else lines

    def loop(self, scope: Scope, carried: str = "") -> list[str]:
        is_common, index = self.chance(0.6), self.name("j")
        first = self.pick(0, 0, 1, f"{self.value(scope, is_common)} % 3")
        end = self.pick("min(N, 9)", "p", 3, f"min({self.integer(scope, is_common)}, 12)")
        step = self.slip(self.pick("", "", "", " step 2", " step max(p, 1)"), " step p")
        inner = replace(scope.inside(is_common).with_value(index, is_common), loops=scope.loops + 1)
        # A thread that returns in one round is missing from the next.
        may_return, self.may_return = self.may_return, self.may_return and not inner.is_converged
        lines = (self.update(inner, carried) if carried else []) + self.block(
            inner, self.random.randint(0, 1) + (not carried)
        )
        self.may_return = may_return
        return self.nest(f"for {index} in {first} .. {end}{step}", lines)

    def target(self, scope: Scope) -> tuple[str, bool]:
        """A variable, and whether to keep it common."""
        fitting = [name for name in scope.variables if scope.is_converged or name not in scope.common]
        name = self.pick(*(fitting or scope.variables))
        return name, name in scope.common and not self.chance(self.risk)

    def update(self, scope: Scope, name: str = "") -> list[str]:
        name, is_common = (name, name in scope.common) if name else self.target(scope)
        other = self.value(scope, is_common)
        change = self.pick(
            f"{name} += 1;",
            f"{name} += 1;",
            f"{name} += {self.pick(2, 4)};",
            f"{name} -= 1;",
            f"{name} = ({name} + {self.pick(1, 3)}) % {self.pick(2, 4, 7)};",
            f"{name} = min({name} + 1, {self.pick(5, other)});",
            f"{name} = {name} / 2;",
            f"{name} = {self.pick(*scope.common[-1:], *(() if is_common else scope.own[-1:]))};",
        )
        return self.nest(f"if {self.condition(scope, is_common)}", [change]) if self.chance(0.6) else [change]

    def partial(self, scope: Scope) -> list[str]:
        """An operation that has a value only under the test around it."""
        name, is_common = self.target(scope)
        a = "thread" if not is_common and self.chance(0.7) else self.value(scope, is_common)
        b, most = self.value(scope, is_common), self.pick(8, 20, 32)
        test, result = self.random.choice(
            [
                (f"{a} >= 0 && {a} < {self.slip(most, '64', '65')}", f"1 << {a}"),
                (f"{a} >= {self.slip('0', '-1')} && {a} < {most}", f"1000 >> {a}"),
                (f"{a} {self.slip('>', '>=')} 0", f"{self.pick(b, 100)} {self.pick('/', '%')} {a}"),
                (f"{a} % {self.slip('4', '2')} == 0", f"exact_div({a}, 4)"),
                (f"range({a}, 0, {self.slip('3', '64')})", f"{a} * (1 << 57)"),
            ]
        )
        inner = scope.inside(is_common)
        then = self.loop(inner, name) if scope.loops < 2 and self.chance(0.6) else []
        after = self.probe(scope, name) if self.needs_probe and self.chance(0.7) else []
        return self.nest(f"if {test}", [f"{name} = {result};", *then]) + after

    def read(self, scope: Scope) -> list[str]:
        k = self.integer(scope, False, 2)
        return [
            self.pick(
                f"if {k} >= {self.slip('0', '-1')} && {k} {self.slip('<', '<=')} N {{ acc += a[{k}]; }}",
                f"if N {self.slip('>', '>=')} 0 {{ acc += a[{k} % N]; }}",
                f"if N > 2 {{ acc += a[min(max({k}, 0), {self.slip('2', '3', 'N')})]; }}",
                f"acc += cast<f32>(ids[{self.slip(f'{k} % 8', k)}]);",
            )
        ]

    def read_packet(self, scope: Scope) -> list[str]:
        row, k = self.name("row"), f"{self.slip('4', '2')} * ({self.value(scope, False)} % 2)"
        test = f"aligned({self.pick(row, 'm')}, {self.slip('16', '8')}) && C >= {self.slip('8', '7')}"
        lines = [f"let {row} = m[{self.value(scope, False)} % 2];", f"if {test} {{ acc += sum(load<4>({row}, {k})); }}"]
        return self.nest("if R >= 2", lines)

    def slot(self, scope: Scope) -> str:
        """One that no other thread of the block has."""
        shift = self.slip(self.value(scope, True), self.value(scope, False))
        return self.pick("thread", f"{self.threads - 1} - thread", f"(thread + {shift}) % {self.threads}")

    def write(self, scope: Scope) -> list[str]:
        slot = self.slip("thread", self.slot(scope), f"{self.value(scope, False)} % {SLOTS}")
        return [f"if block.x {self.slip('== 0', '< 2')} {{ z[{slot}] += acc; }}"]

    def barrier(self) -> str:
        return self.slip("barrier();", "", "warp_barrier();")

    def exchange(self, scope: Scope) -> list[str]:
        self.arrays.add("tile")
        lines = [f"tile[{self.slip('thread', self.slot(scope))}] = acc;", self.barrier()]
        return [*lines, f"acc += tile[{self.slot(scope)}];", self.barrier()]

    def copy(self, scope: Scope) -> list[str]:
        self.arrays.add("stage")
        lines = [f"copy_async<1>(stage, thread, ids, {self.value(scope, False)} % 8);"]
        lines += [self.slip("commit_copies();", ""), f"wait_copies({self.slip('0', '1')});", self.barrier()]
        return [*lines, f"acc += cast<f32>(stage[{self.slot(scope)}]);", self.barrier()]

    def meet(self, scope: Scope) -> list[str]:
        test = self.condition(scope, not self.chance(self.risk))
        return [f"if {test} {{ {self.pick('barrier', 'warp_barrier')}(); }}"]

    def shuffle(self, scope: Scope) -> list[str]:
        own = [name for name in scope.variables if name in scope.own]
        value = self.pick(self.value(scope, False), f"{self.integer(scope, False)} % 4 + {self.pick(1, 5)}")
        shuffled = f"shuffle_xor({value}, {self.slip(self.pick(1, 4, 31), 'p')})"
        return [f"{self.pick(*own)} = {shuffled};" if own else f"acc += cast<f32>({shuffled});"]

    def leave(self, scope: Scope) -> list[str]:
        is_common = self.chance(0.5)
        self.has_left = self.has_left or not (is_common and scope.is_converged)
        return [f"if {self.condition(scope, is_common)} {{ return; }}"]

    def call(self, scope: Scope) -> list[str]:
        name, k = self.name(self.prefix), self.value(scope, False)
        needs, test, lines = self.random.choice(
            [
                (f"range(k, 0, {self.slip('K - 1', 'K')})", f"range({k}, 0, N - 1)", ["return row[k];"]),
                (f"K >= {self.slip('2', '1')}", "N > 1", ["return row[k % 2];"]),
                ("K >= 4, aligned(row, 16)", "N >= 4 && aligned(a, 16)", ["return sum(load<4>(row, 0));"]),
                ("multiple_of(K, 2), K > 0", "N % 2 == 0 && N > 0", ["return row[exact_div(K, 2)];"]),
                (
                    "range(k, 0, 1000)",
                    f"range({k}, 0, 99)",
                    [
                        f"for j in k .. {self.slip('K', 'K + 1')} {{ if row[j] > 1.0 {{ return row[j]; }} }}",
                        "return 0.0;",
                    ],
                ),
            ]
        )
        self.motifs += self.nest(f"motif {name}(row: view<f32>[K], k: int) -> f32 where {needs}", lines)
        return [f"if {self.slip(test, self.condition(scope, False))} {{ acc += {name}(a, {k}); }}"]

    def probe(self, scope: Scope, value: str = "") -> list[str]:
        """Faults in few threads or requests. A prover that knows too much of some value thinks that it never does."""
        self.needs_probe = False
        where = self.pick(
            f"thread == {self.random.randrange(self.threads)}",
            f"thread == {self.threads - 1}",
            f"thread >= {3 * self.threads // 4}",
            f"thread >= {self.threads // 2}",
            f"N == {self.pick(0, 1, 4, 9)}",
            f"p == {self.pick(-1, 0, 1, 5)}",
            f"{self.value(scope, False)} == {self.pick(0, 1, 2, 5)}",
        )
        value = value or (self.pick(*scope.variables) if scope.variables else self.value(scope, False))
        test = f"{where} && {value} {self.pick('!= 77', '< 40', '>= 0', '> 2', '< 0', '% 2 == 0')}"
        return [self.pick(f"assert(!({test}));", f"if {test} {{ acc += a[N]; }}", f"if {test} {{ z[-1] = acc; }}")]

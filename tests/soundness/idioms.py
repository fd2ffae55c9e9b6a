"""Draws statements that take more than ranges to prove: loops without a count, ranks, rings, promises and slices."""

from collections.abc import Callable
from dataclasses import replace

from bodies import SLOTS, Body, Scope


class IdiomaticBody(Body):
    """Its kernel may also promise `distinct(ids)` or `sorted(ids)`."""

    def kinds(self, scope: Scope) -> dict[Callable[[Scope], list[str]], float]:
        kinds = super().kinds(scope) | {self.piece: 0.6, self.callback: 0.5, self.bump: 0.5, self.owned: 0.5}
        kinds |= {self.wide: 0.4}
        if scope.depth < 3 and scope.loops < 2:
            kinds |= {self.count_down: 0.8, self.search: 0.4, self.wrap: 0.5, self.prefix_of: 0.4}
        if scope.loops > 0:
            kinds |= {self.jump: 1.5}
        if self.may_meet(scope):
            kinds |= {self.fetch: 0.5, self.rank: 0.5, self.vote: 0.3, self.swizzle: 0.3, self.produce: 0.3}
        return kinds

    def count_down(self, scope: Scope) -> list[str]:
        is_common, left = self.chance(0.6), self.name("left")
        inner = replace(scope.inside(is_common).with_value(left, is_common), loops=scope.loops + 1)
        start, step = f"min({self.integer(scope, is_common)}, 9)", self.pick(1, 2, 3)
        may_return, self.may_return = self.may_return, self.may_return and not inner.is_converged
        lines = self.nest(f"while {left} > 0", [f"{left} -= {step};", *self.block(inner, 1)])
        self.may_return = may_return
        after = f"assert({left} {self.slip('<=', '<', '==')} 0);"
        return [f"var {left} = {start};", *lines, *([after] if self.chance(0.3) else [])]

    def jump(self, scope: Scope) -> list[str]:
        is_common = scope.is_converged and not self.chance(self.risk)
        return [f"if {self.condition(scope, is_common)} {{ {self.pick('break', 'continue')}; }}"]

    def search(self, scope: Scope) -> list[str]:
        lo, hi = self.name("lo"), self.name("hi")
        mid = self.slip(self.pick(f"({lo} + {hi}) / 2", f"{lo} + ({hi} - {lo} >> 1)"), f"({lo} + {hi} + 1) / 2")
        test = f"{lo} {self.slip('<', '<=')} {hi}"
        body = [f"if !({test}) {{ break; }}", f"let mid = {mid};"]
        body.append(f"if a[mid] < acc {{ {lo} = mid + 1; }} else {{ {hi} = mid; }}")
        after = f"if {lo} {self.slip('> 0', '>= 0')} {{ acc += a[{lo} - 1]; }}"
        return [f"var {lo} = 0; var {hi} = N;", *self.nest(f"for round in 0 .. {self.pick(20, 'p')}", body), after]

    def wrap(self, scope: Scope) -> list[str]:
        stage, last = self.name("stage"), self.slip("7", "8")
        turn = self.pick(
            f"{stage} = {stage} == {last} ? 0 : {stage} + 1;",
            f"{stage} += 1; if {stage} > {last} {{ {stage} = 0; }}",
            f"{stage} = ({stage} + 3) % ({last} + 1);",
            f"{stage} = {stage} == 0 ? {last} : {stage} - 1;",
        )
        start = self.pick(0, 2, f"{self.value(scope, False)} % 8")
        lines = self.nest(f"for turn in 0 .. {self.pick('N', 'p')}", [f"acc += cast<f32>(ids[{stage}]);", turn])
        return [f"var {stage} = {start};", *lines, f"assert({stage} {self.slip('< 8', '!= 5')});"]

    def piece(self, scope: Scope) -> list[str]:
        k, length = self.value(scope, False), self.pick(1, 3, 4)
        test = f"range({k}, 0, N - {length}{self.slip('', ' + 1')})"
        index = f"{self.value(scope, False)} % {self.slip(length, '5')}"
        packet = f"aligned(part, {self.slip('16', '8')}) && {length} == 4 ? sum(load<4>(part, 0)) : 0"
        return [f"if {test} {{ let part = a[{k} .. {k} + {length}]; acc += {self.pick(f'part[{index}]', packet)}; }}"]

    def prefix_of(self, _: Scope) -> list[str]:
        """A slice whose length a loop has found."""
        n = self.name("length")
        loop = self.pick(
            f"while {n} {self.slip('<', '<=')} N && a[{n}] > 0 {{ {n} += 1; }}",
            f"for k in 0 .. N {{ if a[k] > 0 {{ {n} += {self.slip('1', '2')}; }} }}",
        )
        use = f"if {n} {self.slip('>', '>=')} 0 {{ acc += a[0 .. {n}][{self.pick(0, f'{n} - 1')}]; }}"
        return [f"var {n} = 0;", loop, use]

    def wide(self, scope: Scope) -> list[str]:
        """An i64 whose low word may be in range while it is not."""
        name = self.name("wide")
        start = f"cast<i64>({self.value(scope, False)}) {self.pick('+ 0', '* 0x100000001', '<< 62', '- 3')}"
        tested = self.slip(f"cast<int>({name})", f"cast<int>(cast<i32>({name}))")
        test = self.pick(f"range({tested}, 0, N - 1)", f"{name} {self.slip('>= 0', '>= -3')} && {name} < cast<i64>(N)")
        return [f"let {name} = {start};", f"if {test} {{ acc += a[cast<int>({name})]; }}"]

    def callback(self, scope: Scope) -> list[str]:
        name, local = self.name(self.prefix), self.name("at")
        self.motifs.append(f"motif {name}(f: motif, k: int) -> f32 {{ return f(k % 4) + f({self.slip('0', '-1')}); }}")
        return [
            f"motif {local}(k: int) -> f32 {{ return k {self.slip('<', '<=')} N ? a[k] : 0; }}",
            f"acc += {name}({local}, {self.value(scope, False)});",
        ]

    def bump(self, scope: Scope) -> list[str]:
        self.arrays.add("stage")
        if not self.may_meet(scope):
            return [f"print(acc, {self.value(scope, False)});"]
        slot = f"{self.value(scope, False)} % {self.slip(str(self.threads), str(SLOTS))}"
        update = f"atomic_{self.pick('add', 'max', 'xor', 'exchange')}(stage, {slot}, 1);"
        read = f"acc += cast<f32>(stage[{self.slot(scope)}]);"
        return ["stage[thread] = 0;", self.barrier(), update, self.barrier(), read, self.barrier()]

    def owned(self, _: Scope) -> list[str]:
        """Safe under one promise, or under the other."""
        self.promises.add(self.slip(promise := self.pick("distinct", "sorted"), "distinct", "sorted"))
        if promise == "distinct":
            test, slot = self.slip("range(id, 0, 99)", "range(id, -9, 99)", "id >= 0"), self.slip("abs(id)", "id / 2")
            lines = ["let id = cast<int>(ids[thread]);", f"if {test} {{ z[{slot}] += 1; }}"]
        else:
            bounds = f"max(cast<int>(ids[thread]), 0) .. min(cast<int>(ids[thread + 1]){self.slip('', ' + 1')}, 99)"
            lines = [f"for row in {bounds} {{ z[row] += 1; }}"]
        return self.nest("if block.x == 0 && thread < 7", lines)

    def fetch(self, scope: Scope) -> list[str]:
        source = self.slip(self.pick(0, 31, "31 - lane", f"{self.value(scope, False)} % 32"), "p", "lane + 1")
        index = f"{self.integer(scope, False)} % {self.slip('N', '(N + 1)')}"
        slot = f"thread - lane + shuffle(lane, {self.slip('31 - lane', 'lane / 2')})"
        read = f"if N > 0 {{ acc += a[shuffle({index}, {source})]; }}"
        return [self.pick(read, f"if block.x == 0 {{ z[{slot}] += acc; }}")]

    def rank(self, scope: Scope) -> list[str]:
        count = self.name("count")
        below, total = self.random.choice(
            [
                (f"upto - {self.slip('1', '0', '2')}", f"shuffle(upto, {self.slip('31', '30', 'lane')})"),
                (
                    f"popcount(votes & ({self.slip('1u', '2u')} << lane) - 1)",
                    f"popcount(votes{self.slip('', ' >> 1')})",
                ),
            ]
        )
        keep = self.pick(self.condition(scope, False), "true", "lane % 3 != round")
        lines = [f"let keep = {keep};", f"let upto = warp_scan(keep ? 1 : {self.slip('0', '-1')});"]
        lines += ["let votes = ballot(keep);", f"let place = {count} + {below};", "if keep { z[place] += 1; }"]
        loop = self.nest(f"for round in 0 .. min(N, {self.slip('4', '5')})", [*lines, f"{count} += {total};"])
        return self.nest(f"if block.x == 0 && warp {self.slip('== 0', '< 2')}", [f"var {count} = 0;", *loop])

    def vote(self, scope: Scope) -> list[str]:
        test = f"{self.pick('warp_any', 'warp_all')}({self.condition(scope, False)})"
        return [f"if {test} {{ {self.slip('warp_barrier', 'barrier')}(); }}"]

    def swizzle(self, _: Scope) -> list[str]:
        self.arrays.add("tile")
        slot = f"8 * (thread / 8) + (thread % 8 {self.slip('^', '|', '&')} thread / 8 % {self.slip('8', '16')})"
        return [f"tile[{slot}] = acc;", self.barrier(), "acc += tile[thread];", self.barrier()]

    def produce(self, _: Scope) -> list[str]:
        self.arrays.add("stage")
        last = f"warp == {self.threads // 32 - 1}"
        lines = [f"if {last} {{ copy_async<1>(stage, lane, ids, lane % 8); {self.slip('commit_copies();', '')} }}"]
        lines += [f"if {self.slip(last, 'warp == 0')} {{ wait_copies({self.slip('0', '1')}); }}", self.barrier()]
        return [*lines, "acc += cast<f32>(stage[31 - lane]);", self.barrier()]

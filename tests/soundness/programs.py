"""Draws whole ops: kernels, the route files that chain and call them, and requests to try."""

from dataclasses import dataclass
from random import Random
from typing import Any

from bodies import SLOTS, Body, Scope
from clusters import ClusteredKernel
from idioms import IdiomaticBody
from pipelines import PipelinedKernel

TRIALS = 10
# Every kernel has these beside the row that it reads and the one that it writes.
COMMON = f"m: view<f32>[R, C], ids: view<i32>[8], p: int, inout z: view<f32>[{SLOTS}]"

Json = dict[str, Any]


@dataclass(frozen=True)
class Step:
    name: str
    source: str
    target: str
    # A second row, which it may read before the steps in front of it have ended.
    early: str = ""


def draw_cover(body: Body, target: str) -> tuple[str, list[str]]:
    """A grid, and the code with which it writes all of the target."""
    threads, below = body.threads, body.slip("<", "<=")
    choice = body.pick("single", "single", "strided", "packets", "packets")
    if choice == "single":
        grid = body.slip(f"ceil_div(N, {threads})", f"N / {threads}")
        return grid, [f"let n = {threads} * block.x + thread;", f"if n {below} N {{ {target}[n] = a[n] + acc; }}"]
    if choice == "strided":
        blocks = body.random.randint(1, 2)
        step = body.slip(str(blocks * threads), str(threads), str(2 * blocks * threads))
        return str(blocks), [f"for n in {threads} * block.x + thread .. N step {step} {{ {target}[n] = a[n] + acc; }}"]
    # The dispatcher and the body each decide for themselves what a block takes.
    test = body.pick("aligned({}, 16)", "aligned({}, 16)", "aligned({}, 8)", "aligned({}, 512)", "N > 4", "arch >= 90")
    view = body.pick("m", target, target)
    wide = f"let n = 4 * block.x; {target}[n] = acc; for k in n + 1 .. min(n + 4, N) {{ {target}[k] = a[k]; }}"
    seen = body.slip(test.format(view), test.format("a"))
    choose = f"if {seen} {{ {wide} }} else {{ {target}[block.x] = acc; }}"
    return f"{test.format(view)} ? ceil_div(N, 4) : N", body.nest("if thread == 0", [choose])


def draw_contract(random: Random) -> str:
    return random.choice(
        [
            "N >= 1",
            "N <= 9",
            "multiple_of(N, 2)",
            "aligned(m, 8)",
            "p >= 0",
            "N / p >= 0 || arch >= 90",
            "!(C % p == 1 && arch == 80)",
            "p > 0 || !fits(N / p)",
        ]
    )


def draw_kernel(random: Random, step: Step, risk: float, statements: int, contract: str) -> str:
    threads = random.choice([1, 32, 64, SLOTS, SLOTS])
    body = random.choice([Body, IdiomaticBody])(
        random,
        risk,
        threads,
        f"{step.name}_motif",
        needs_probe=statements > 0 and random.random() < (0.1 if risk else 0.7),
    )
    grid, cover = draw_cover(body, step.target)
    is_covered_first = body.chance(0.5)
    body.may_return = is_covered_first or body.chance(risk)
    lines = body.block(Scope(("N", "p", "block.x"), ("thread", "lane")), statements)
    start = [f"let a = {step.source};", "var acc = 0.0;"]
    start += [f"shared {name}: {'f32' if name == 'tile' else 'i32'}[{SLOTS}];" for name in sorted(body.arrays)]
    rows = f"{step.source}: view<f32>[N]"
    if step.early:
        rows += f", stable {step.early}: view<f32>[N]"
        start.append(f"if N > 0 {{ acc = {step.early}[0]; }}")
    if step.early or body.chance(0.6):
        start += ["release_next();", "await_previous();"]
    head = f"kernel {step.name}({rows}, {COMMON}, out {step.target}: view<f32>[N])\n"
    promises = "".join(f", {promise}(ids)" for promise in sorted(body.promises))
    if body.chance(0.15) and not any("copy_" in line for line in lines + body.motifs):
        promises += f", in_place({step.target}, {step.source})"
    head += f"  where range(p, -2, 9){contract and ', '}{contract}{promises}\n"
    head += f"  launch grid({grid}) block({body.threads})"
    return "\n".join(
        [*body.motifs, *body.nest(head, start + (cover + lines if is_covered_first else lines + cover)), ""]
    )


def draw_chain(random: Random, risk: float) -> list[Step]:
    rows = ["x", *["t", "u", "w"][: random.choice([1, 2, 2, 3])], "y"]
    steps = []
    for i in range(len(rows) - 1):
        # Only x is written by no step.
        early = random.choice(rows[:i] if random.random() < 0.3 + risk else ["x", ""]) if i > 0 else ""
        steps.append(Step(f"step{i}", rows[i], rows[i + 1], early))
    return steps


def route_file(op: str, operands: list[str], lines: list[str]) -> str:
    head = [f"op: {op}", "sources: [kernels.tn]", f"operands: [{', '.join(operands)}, m, ids, p, z]"]
    return "\n".join([*head, *lines, ""])


def route_through(names: list[str], main: int) -> str:
    parts = [("before", names[:main]), ("after", names[main + 1 :])]
    return ", ".join([f"kernel: {names[main]}", *(f"{key}: [{', '.join(some)}]" for key, some in parts if some)])


def draw_files(random: Random, is_batched: bool) -> dict[str, str]:
    risk = random.choice([0, 0, 0, 0.05, 0.1, 0.2])
    contract = draw_contract(random) if random.random() < 0.4 else ""
    files = {}
    lines = ["batch: [x, y, z]", "broadcast: [m]"] if is_batched else []
    if (chance := random.random()) < 0.3:
        kernels = [(PipelinedKernel if chance < 0.2 else ClusteredKernel)(random, risk).draw(COMMON)]
        routes = ["kernel: main"]
    elif random.random() < 0.8:
        kernels = [draw_kernel(random, Step("main", "x", "y"), risk, random.randint(1, 4), contract)]
        routes = ["kernel: main"]
        if random.random() < 0.15:
            kernels.append(draw_kernel(random, Step("rest", "x", "y"), risk, 0, ""))
            wishes = [draw_contract(random), draw_contract(random) if random.random() < 2 * risk else "true"]
            routes = [f'kernel: {name}, when: "{wish}"' for name, wish in zip(["main", "rest"], wishes, strict=True)]
            lines.append('admits: [{where: "range(p, -2, 9)"}]')
    else:
        steps = draw_chain(random, risk)
        kernels = [draw_kernel(random, step, risk / 2, random.randint(0, 1), contract) for step in steps]
        names = [step.name for step in steps]
        if random.random() < 0.7:
            first = random.choice([1, random.randrange(1, len(steps))])
            called = steps[first:]
            read = {row for step in called for row in (step.source, step.early) if row}
            operands = [*sorted(read - {step.target for step in called}), "y"]
            inner = route_through(names[first:], random.randrange(len(called)))
            files["called.yaml"] = route_file("called", operands, [f"routes: [{{{inner}}}]"])
            routes = [route_through([*names[:first], "{call: called.yaml}"], random.randrange(first))]
        else:
            routes = [route_through(names, random.randrange(len(names)))]
    lines += ["routes:", *(f"  - {{{route}}}" for route in routes)]
    return files | {"kernels.tn": "\n".join(kernels), "op.yaml": route_file("op", ["x", "y"], lines)}


def draw_view(random: Random, batch: list[int], shape: list[int]) -> Json:
    extents = batch + shape
    strides, size = [1], shape[-1]
    for extent in reversed(extents[:-1]):
        strides.insert(0, random.choice([size, size + 1, size + 2, (size + 3) // 4 * 4]))
        size = strides[0] * extent
    return {"value": random.choice([0, 0, 0, 1, 2, 4]), "size": size, "extents": extents, "strides": strides}


def draw_trial(random: Random, is_batched: bool, arch: int) -> Json:
    n = random.choice([0, 1, 1, 2, 3, 4, 4, 5, 8, 9, 9, 12, 33, 130 if random.random() < 0.2 else 6])
    batch, single = [random.choice([1, 1, 2]), random.randint(1, 3)] if is_batched else [1, 1], [1, 1]
    operands = {
        "x": draw_view(random, batch, [n]),
        "y": draw_view(random, batch, [n]),
        "z": draw_view(random, batch, [SLOTS]),
        "m": draw_view(random, random.choice([batch, single]), [random.randint(0, 3), random.choice([0, 4, 7, 8, 9])]),
        "ids": draw_view(random, single, [8]),
        "p": {"value": random.choice([-1, 0, 0, 1, 2, 3, 5, 9])},
    }
    return {"arch": arch, "operands": operands}


def draw_program(seed: int) -> Json:
    random = Random(seed)
    is_batched = random.random() < 0.3
    files = draw_files(random, is_batched)
    arches = [90, 80] if any("arch" in text or "producers" in text for text in files.values()) else [90]
    if "cluster(" in files["kernels.tn"]:
        arches = [90, 90, 120]
    trials = [draw_trial(random, is_batched, random.choice(arches)) for _ in range(TRIALS)]
    return {"files": files, "routes": "op.yaml", "trials": trials}

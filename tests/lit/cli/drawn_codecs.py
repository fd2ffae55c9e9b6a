"""Draws codecs of blocks from all that the manual allows, and checks the built-in products on each.

usage: drawn_codecs.py COUNT
"""

import subprocess
import sys
from pathlib import Path
from random import Random

# Stored, and then packed with each of the kernels that a number of tokens chooses.
REQUESTS = [["--set", "T=3"], *(["--packed", "--set", f"T={tokens}"] for tokens in (1, 12, 40, 130))]


def draw_codec(random: Random) -> str:
    low = random.choice([2, 4, 8])
    high = 0 if low == 8 else random.choice([0, 0, 1, 2])
    group, group_bits, super_bits = (
        random.choice([16, 32, 64, 128]),
        random.choice([8, 16, 32]),
        random.choice([0, 0, 16]),
    )
    block = 256 if super_bits else random.choice([size for size in (32, 64, 128, 256) if size >= group])
    codes = 1 << low + high
    group_bytes, groups = group_bits // 8, block // group
    low_byte = (groups * group_bytes + super_bits // 8 + 3) // 4 * 4
    high_byte = low_byte + block * low // 8
    constants = {
        "PLANAR": "false",
        "LOW_BITS": low,
        "HIGH_BITS": high,
        "GROUP": group,
        "GROUP_BITS": group_bits,
        "SUPER_BITS": super_bits,
        "ZERO": 128 if low == 8 else random.choice([0, codes // 2, codes, random.randrange(codes)]),
        "HAS_MINIMUM": random.choice(["false", "true"]),
        "HAS_TABLE": "false",
        "Half": random.choice(["f16", "bf16"]),
        "LOW_BYTE": low_byte,
        "LOW_RUN": random.choice([run for run in (4, 8, 32) if run <= block * low // 8]),
        "HIGH_BYTE": high_byte,
        "HIGH_RUN": 4,
        "SUPER_BYTE": 0,
        "FIELDS": 1,
    }
    first = super_bits // 8 if group_bits < 32 else super_bits // 4
    return f"""use "formats.tn";
codec drawn {{
  plane u32[{(high_byte + block * high // 8) // 4}] per {block};
  {" ".join(f"const {name} = {value};" for name, value in constants.items())}
  motif fields_of(group: int) -> Field[1] {{ return [Field({first} + {group_bytes} * group, 0, {group_bits}, 0)]; }}
  motif scale(group: u32, super: u32) -> f32 {{
    return cast<f32>((group >> GROUP_BITS - 5) + 1 + super % 2) / {4 * codes};
  }}
  motif minimum(group: u32, super: u32) -> f32 {{ return cast<f32>(group % 8) / 4; }}
}}
types block_formats += {{drawn}};
"""


def main(count: int) -> int:
    failures = 0
    for seed in range(count):
        Path(f"drawn{seed}.tn").write_text(draw_codec(Random(seed)))
        for request in REQUESTS:
            command = ["tenon", "run", "--op", "mul_mat", "--use", f"drawn{seed}.tn", "--type", "w=drawn", "--check"]
            command += ["--device", "sim", "--set", "N=20,K=512", *request]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                failures += 1
                print(*command, "\n", done.stdout, done.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))

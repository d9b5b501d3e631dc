"""Every kernel in the program, against the limits of each architecture that may run it.

The limits are those of the table of compute capabilities in NVIDIA's CUDA Programming Guide.
"""

import math
import os
import re
import subprocess
from importlib.metadata import distribution
from typing import NamedTuple

import pytest

REGISTERS = 65_536  # of a multiprocessor, and of a block
MAX_BLOCK_THREADS = 1024
MAX_STATIC_SHARED = 48 * 1024


def threads_without_bounds(kernel):
    """C51's kernels have a warp for each of up to 16 branches, and workgroups have up to 256."""
    return 512 if "categorical_warps" in kernel else 256


class Card(NamedTuple):
    capability: int
    threads: int  # of a multiprocessor, like the next two
    blocks: int
    shared_kib: int


CARDS = {
    "Turing 7.5": Card(75, 1024, 16, 64),
    "Ampere 8.0": Card(80, 2048, 32, 164),
    "Ampere 8.6": Card(86, 1536, 16, 100),
    "Ada 8.9": Card(89, 1536, 24, 100),
    "Hopper 9.0": Card(90, 2048, 32, 228),
    "Blackwell 10.0": Card(100, 2048, 32, 228),
    "Blackwell 12.0": Card(120, 1536, 24, 100),
}


def sections(flag, mark):
    """What cuobjdump prints, for each architecture for which that has the mark."""
    package = distribution("nvidia-cuda-cuobjdump")
    tool = next(package.locate_file(own) for own in package.files if own.name == "cuobjdump")
    words = [tool, flag, os.environ["MLTRADE"]]
    text = subprocess.run(words, capture_output=True, text=True, check=False).stdout
    parts = re.split(r"^arch = (\w+)$", text, flags=re.MULTILINE)
    found = {}
    for arch, body in zip(parts[1::2], parts[2::2]):
        found[arch] = found.get(arch, "") + body
    return {arch: text for arch, text in found.items() if mark in text}


@pytest.fixture(scope="module")
def program():
    ptx = sections("--dump-ptx", ".entry")
    if not ptx:
        pytest.skip("this build has no CUDA code")
    return ptx, sections("--dump-resource-usage", "REG:")


def declared(ptx):
    """For each kernel: its threads, its blocks on a multiprocessor, and its static shared bytes."""
    kernels = {}
    for name, body in re.findall(r"\.entry (\w+)\((.*?)^}", ptx, re.DOTALL | re.MULTILINE):
        threads = re.search(r"\.maxntid (\d+), (\d+), (\d+)", body)
        blocks = re.search(r"\.minnctapersm (\d+)", body)
        shared = re.findall(r"\.shared \.align \d+ \.b8 \S+\[(\d+)\]", body)
        kernels[name] = (
            math.prod(map(int, threads.groups())) if threads else threads_without_bounds(name),
            int(blocks[1]) if blocks else 1,
            sum(map(int, shared)),
        )
    return kernels


def newest_for(card, codes, oldest):
    """The driver takes the newest code that is no newer than the card."""
    numbered = {int(re.sub(r"\D", "", arch)): code for arch, code in codes.items()}
    usable = [number for number in numbered if oldest <= number <= card.capability]
    return numbered[max(usable)] if usable else None


@pytest.mark.parametrize("name", CARDS)
def test_every_kernel_fits(name, program):
    card, (ptx, resources) = CARDS[name], program
    source = newest_for(card, ptx, 0)
    if source is None:
        pytest.skip("this build is for newer cards")
    kernels = declared(source)
    assert len(kernels) > 50 and any(shared for _, _, shared in kernels.values())
    for kernel, (threads, blocks, shared) in kernels.items():
        assert threads <= MAX_BLOCK_THREADS and shared <= MAX_STATIC_SHARED, kernel
        assert blocks <= card.blocks and threads * blocks <= card.threads, kernel
        assert shared * blocks <= 1024 * card.shared_kib, kernel

    # Where the driver compiles the code, it fits the registers to the bounds itself.
    machine_code = newest_for(card, resources, card.capability // 10 * 10)
    if machine_code is None:
        return
    used = re.findall(r"Function (\w+):\s+REG:(\d+) STACK:\d+ SHARED:(\d+)", machine_code)
    assert len(used) > 50
    for kernel, registers, shared in used:
        threads, blocks, _ = kernels.get(kernel, (threads_without_bounds(kernel), 1, 0))
        assert 8 * math.ceil(int(registers) / 8) * threads * blocks <= REGISTERS, kernel
        assert int(shared) <= MAX_STATIC_SHARED, kernel


def test_a_kernel_rounds_alike_alone_and_in_a_population(program):
    """By the PTX manual, only an addition or a multiplication that names no rounding may be fused."""
    for arch, ptx in program[0].items():
        bodies = dict(re.findall(r"\.entry (\w+)\((.*?)^}", ptx, re.DOTALL | re.MULTILINE))
        shared = [name for name in bodies if re.search(r"^[^E]*ILb1E.*4Runs", name)]
        assert len(shared) > 50, arch
        for name in shared:
            for form in (name, name.replace("ILb1E", "ILb0E", 1)):
                assert not re.search(
                    r"\b(add|sub|mul)(\.ftz)?(\.sat)?\.f(32|64)\b", bodies[form]
                ), form

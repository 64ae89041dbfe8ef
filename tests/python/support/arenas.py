"""Asks tflite-micro and Vela how much RAM a model needs."""

import faulthandler
import os
import re
import subprocess
import tempfile
from pathlib import Path

from support import vela

SHARED_SRAM = {"ethos-u55": "Ethos_U55_High_End_Embedded", "ethos-u85": "Ethos_U85_SYS_Flash_High"}


def micro_arena(path, size=2**29):
    """The bytes in use after loading into an arena of `size`, or None. A small arena can crash it, hence the child."""
    from tflite_micro.python.tflite_micro import runtime

    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            faulthandler.disable()  # or pytest prints each crash as if it were its own
            for stream in (1, 2):
                os.dup2(writer, stream)
            runtime.Interpreter.from_file(str(path), arena_size=size).print_allocations()
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, errors="replace") as stream:
        found = re.search(r"Arena allocation total (\d+)", stream.read())
    os.waitpid(child, 0)
    return found and int(found[1])


def vela_arena(path, target):
    """The SRAM that Vela plans when it optimises for size, with all activations there."""
    memory = ["--config", "Arm/vela.ini", "--system-config", SHARED_SRAM[target], "--memory-mode", "Shared_Sram"]
    with tempfile.TemporaryDirectory() as folder:
        command = [*vela.command(target), *memory, "--optimise", "Size", "--output-dir", folder, Path(path)]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.search(r"Total SRAM used +(\S+) KiB", printed)[1]) * 1024

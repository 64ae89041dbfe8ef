"""Finishes the lowering of a WebAssembly module from 64-bit to 32-bit addresses, in place.

    narrow_addresses.py MODULE

Binaryen's pass misses the SIMD instructions that load or store a part of a vector. This puts an i32.wrap_i64 on the
address of each. The opcodes are those of the WebAssembly specification's binary format.
"""

import io
import re
import sys
from pathlib import Path

TYPES, FUNCTIONS, CODE = 1, 3, 10
MISC, SIMD = 0xFC, 0xFD
V128, LOCAL_GET, LOCAL_SET, WRAP, BRANCH_TABLE, TYPED_SELECT = 0x7B, 0x20, 0x21, 0xA7, 0x0E, 0x1C
PARTIAL_LOADS = {*range(0x01, 0x0B), 0x5C, 0x5D}  # their operand is the address
LANE_ACCESSES = range(0x54, 0x5C)  # their operands are the address and a vector

# What follows each opcode: how many LEB128 numbers, and then how many plain bytes.
IMMEDIATES = {
    **dict.fromkeys([2, 3, 4, 6, 7, 8, 9, 0x0C, 0x0D, 0x10, 0x12, 0x18, *range(0x20, 0x27)], (1, 0)),
    **dict.fromkeys([*range(0x3F, 0x43), 0xD0, 0xD2, *((MISC, code) for code in (9, 11, 13, 15, 16, 17))], (1, 0)),
    **dict.fromkeys([0x11, 0x13, *range(0x28, 0x3F), *((MISC, code) for code in (8, 10, 12, 14))], (2, 0)),
    **dict.fromkeys([(SIMD, code) for code in (0x00, 0x0B, *PARTIAL_LOADS)], (2, 0)),
    **dict.fromkeys([(SIMD, code) for code in LANE_ACCESSES], (2, 1)),
    **dict.fromkeys([(SIMD, code) for code in range(0x15, 0x23)], (0, 1)),
    **dict.fromkeys([(SIMD, 0x0C), (SIMD, 0x0D)], (0, 16)),
    0x43: (0, 4),
    0x44: (0, 8),
}
SUSPECT = re.compile(rb"\xFD[\x01-\x0A\x54-\x5D]")  # a function without these bytes need not be decoded


class Reader(io.BytesIO):
    def number(self) -> int:
        value = shift = 0
        while (byte := self.read(1)[0]) & 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
        return value | byte << shift

    def sized(self) -> bytes:
        return self.read(self.number())

    def instruction(self) -> tuple[int, int]:
        """Skips one. Returns its first byte and, if that is a prefix, its code."""
        first = self.read(1)[0]
        code = self.number() if first in (MISC, SIMD) else 0
        numbers, plain = IMMEDIATES.get((first, code) if first in (MISC, SIMD) else first, (0, 0))
        if first in (BRANCH_TABLE, TYPED_SELECT):
            numbers = self.number() + (first == BRANCH_TABLE)
        for _ in range(numbers):
            self.number()
        self.read(plain)
        return first, code


def leb128(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + leb128(value >> 7)


def sized(contents: bytes) -> bytes:
    return leb128(len(contents)) + contents


def narrowed(body: bytes, parameters: int) -> bytes:
    """A new local holds the vector while the address under it is wrapped."""
    reader = Reader(body)
    groups = [(reader.number(), reader.read(1)) for _ in range(reader.number())]
    spare = leb128(parameters + sum(count for count, _ in groups))
    groups.append((1, bytes([V128])))
    parts = [leb128(len(groups)), *(leb128(count) + kind for count, kind in groups)]
    while (start := reader.tell()) < len(body):
        first, code = reader.instruction()
        if first == SIMD and code in PARTIAL_LOADS:
            parts.append(bytes([WRAP]))
        elif first == SIMD and code in LANE_ACCESSES:
            parts.append(bytes([LOCAL_SET, *spare, WRAP, LOCAL_GET, *spare]))
        parts.append(body[start : reader.tell()])
    return b"".join(parts)


def narrowed_code(sections: dict[int, bytes]) -> bytes:
    types, functions, code = (Reader(sections[key]) for key in (TYPES, FUNCTIONS, CODE))
    signatures = [(types.read(1), types.sized(), types.sized()) for _ in range(types.number())]
    parameters = [len(signatures[functions.number()][1]) for _ in range(functions.number())]
    bodies = [code.sized() for _ in range(code.number())]
    return leb128(len(bodies)) + b"".join(
        sized(narrowed(body, count) if SUSPECT.search(body) else body)
        for body, count in zip(bodies, parameters, strict=True)
    )


def main(path: Path) -> None:
    module = Reader(path.read_bytes())
    header, sections = module.read(8), []
    while key := module.read(1):
        sections.append((key[0], module.sized()))
    code = narrowed_code(dict(sections))
    path.write_bytes(header + b"".join(bytes([key]) + sized(code if key == CODE else old) for key, old in sections))


if __name__ == "__main__":
    main(Path(sys.argv[1]))

"""Turns text into a language model's tokens, and back."""

from __future__ import annotations

import json
from pathlib import Path

from .runtime import import_first


class Tokenizer:
    """A tokenizer.json, without its truncation and padding."""

    def __init__(self, path: Path) -> None:
        module = import_first("tokenizers", package="tokenizers")
        settings = json.loads(path.read_bytes())
        loaded = module.Tokenizer.from_str(json.dumps({**settings, "truncation": None, "padding": None}))
        self.codec = loaded.compile() if hasattr(loaded, "compile") else loaded  # from version 1.0 on

    def encode(self, text: str, special: bool = False) -> list[int]:
        return list(self.codec.encode(text, add_special_tokens=special).ids)

    def decode(self, tokens: list[int]) -> str:
        return str(self.codec.decode(tokens))

    def around_text(self) -> tuple[list[int], list[int]]:
        """The special tokens before a text, and those after it."""
        plain, whole = self.encode("a"), self.encode("a", special=True)
        start = next(i for i in range(len(whole) + 1) if whole[i : i + len(plain)] == plain)
        return whole[:start], whole[start + len(plain) :]

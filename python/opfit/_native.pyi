from collections.abc import Callable

def call(words: list[bytes], score: Callable[[bytes], float] | None) -> tuple[int, bytes, bytes, bytes]:
    """Runs a command. Returns its exit status, its report as JSON and as text, and its error messages."""

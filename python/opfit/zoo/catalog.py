"""Finds the model.yml files, and chooses among them."""

import difflib
from fnmatch import fnmatchcase
from pathlib import Path

from ..errors import BadInput

# Of a checkout of the zoo, its models folder, a folder of models, and one model.
PLACES = (
    ("models/*/*/model.yml", "models/*/*/*/model.yml"),
    ("public/*/model.yml", "public/*/*/model.yml", "intel/*/model.yml", "intel/*/*/model.yml"),
    ("model.yml",),
    ("*/model.yml", "*/*/model.yml"),
)


def find_models(zoo: Path) -> list[Path]:
    if zoo.is_file():
        return [zoo.absolute()]
    for patterns in PLACES:
        if found := [path for pattern in patterns for path in zoo.resolve().glob(pattern)]:
            return sorted(found, key=lambda path: (path.parent.name, path))
    raise BadInput(
        f"{zoo.absolute()} holds no model.yml\n"
        "  --zoo or OMZ_ROOT names a checkout of Open Model Zoo, a folder of models, or one model.yml."
    )


def names_of(path: Path) -> list[str]:
    """A model's name and, for a part of a composite model, that of the whole."""
    whole = path.parent.parent
    is_part = (whole / "composite-model.yml").exists() or whole.parent.name in ("public", "intel")
    return [path.parent.name, whole.name] if is_part else [path.parent.name]


def read_patterns(path: Path) -> list[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise BadInput(f"cannot read {path}: {error}") from error
    return [word for line in lines for word in line.partition("#")[0].split()[:1]]


def select(models: list[Path], patterns: list[str]) -> list[Path]:
    chosen: dict[Path, None] = {}
    for pattern in patterns:
        matches = [path for path in models if any(fnmatchcase(name, pattern) for name in names_of(path))]
        if not matches:
            close = difflib.get_close_matches(pattern, [path.parent.name for path in models])
            advice = f"the closest: {', '.join(close)}" if close else "--print_all lists them"
            raise BadInput(f'no model matches "{pattern}"; {advice}')
        chosen.update(dict.fromkeys(matches))
    if not chosen:
        raise BadInput("no model is named")
    return list(chosen)

"""What the functions return."""

from typing import Any, Literal

Json = dict[str, Any]


class Result:
    """The keys of the command's JSON are attributes, and str() is the report that the command prints."""

    def __init__(self, fields: Json, report: str) -> None:
        vars(self).update(fields)
        self._fields, self._report = fields, report

    def to_dict(self) -> Json:
        return dict(self._fields)

    def __repr__(self) -> str:
        return self._report.rstrip()


class Conversion(Result):
    files: list[str]
    source: Json
    result: Json
    rewrites: dict[str, int]
    fit: Json | None
    quantization: Json | None
    verification: Json | None
    loss: Json | None
    compilation: Json | None
    simulation: Json | None
    command: str | None
    notes: list[str]
    warnings: list[str]


class Check(Result):
    """True if the model fits."""

    verdict: Literal["fits", "fixable", "partial", "blocked"]
    unsupported: list[Json]
    on_cpu: list[int]
    before: Json | None
    after: Json | None
    remaining: list[Json]
    command: str | None

    def __bool__(self) -> bool:
        return self.verdict == "fits"


class Survey(Result):
    """Each of `targets` has the keys of a Check."""

    model: str
    targets: list[Json]


class Inspection(Result):
    format: str
    inputs: list[Json]
    outputs: list[Json]
    layers: int
    ops: dict[str, int]
    parameters: int
    quantized_layers: int


class Diagnosis(Result):
    version: str
    python: str
    runtimes: list[Json]
    warnings: list[str]


class Generation(Result):
    """What a decoder wrote. str() is the text."""

    text: str
    tokens: list[int]
    prompt_tokens: int
    stopped_by: Literal["end token", "max tokens", "full cache"]
    runtime: str
    seconds: float
    notes: list[str]


class Comparison(Result):
    """True if the outputs match, and that shows something."""

    match: bool
    conclusive: bool
    import_checked: bool
    outputs: list[Json]
    generation: Json | None
    first_bad: Json | None
    failure: str | None

    def __bool__(self) -> bool:
        return self.match and self.conclusive

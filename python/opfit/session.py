"""A model that stays loaded."""

from __future__ import annotations

import json
import weakref
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import keywords
from .errors import BadInput, Refused, printable
from .keywords import Option
from .models import Model, as_file
from .native import native
from .results import Json
from .samples import as_array, named_arrays

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .samples import NamedArrays


class Session:
    """One model, loaded once on one runtime, to be run any number of times.

    The keywords are those of `opfit.run`: `on`, `shape`, `threads`, `via` and `timeout`. A vendor's runtime runs in a
    child process. With `in_process` it runs in this one, which saves sending the arrays; its exceptions then come
    through unchanged, and its crash ends Python.
    """

    runtime: str  # with its version and device
    inputs: list[Json]  # these two as `inspect` gives them
    outputs: list[Json]

    def __init__(
        self,
        model: Model,
        *,
        on: str | None = None,
        in_process: bool = False,
        example_inputs: Any = None,
        export: Mapping[str, Any] | None = None,
        **options: Option,
    ) -> None:
        settings = native().SessionOptions()
        keywords.set_options(settings, keywords.SESSION, {"on": on, **options})
        with ExitStack() as files:
            settings.model = files.enter_context(as_file(model, example_inputs, export))
            self._session = native().Session(settings, _InProcess if in_process else None)
            self._remove_files = weakref.finalize(self, files.pop_all().close)  # a crashed runtime reads them again
        vars(self).update(json.loads(printable(self._session.facts())))

    def run(self, inputs: Any) -> dict[str, NDArray[Any]]:
        """Takes an array, a dict of arrays by input name, or a tuple of them. Returns stored values, by output name.

        Floats are quantized where an input is. A model's state carries over from one call to the next.
        """
        return dict(self._loaded().run(named_arrays(inputs)))

    def reset(self) -> None:
        """Forgets the model's state."""
        self._loaded().reset()

    def close(self) -> None:
        """Unloads the model, and ends the runtime's process."""
        self._session = None
        self._remove_files()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _loaded(self) -> Any:
        if self._session is None:
            raise BadInput("the session is closed")
        return self._session


class _InProcess:
    """A model on one of the runner's runtimes, in the form that the extension module calls."""

    def __init__(self, runtime: str, model: str, reference: bool) -> None:
        from .runner import loading  # here, so that the opfit command starts without them
        from .runner import runtime as base

        try:
            self._model = loading.load_model(runtime, Path(model), reference)
        except base.Missing as error:
            raise Refused(str(error)) from error
        self.description, self.reset = self._model.description, self._model.reset

    def run(self, inputs: NamedArrays) -> NamedArrays:
        return [("", as_array(output)) for output in self._model.run([array for _, array in inputs])]

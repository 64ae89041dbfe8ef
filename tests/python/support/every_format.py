"""Converts a model to each format, and compares each result with the source on the vendors' runtimes."""

from support import vendors
from support.cli import convert

EXTENSIONS = (".onnx", ".tflite", ".xml")


def check_every_format(source, calls, tolerance=1e-4, extensions=EXTENSIONS):
    """`calls` has a list of inputs for each run. Returns the results' paths by extension."""
    reference = vendors.load(source)
    expected = [reference(inputs) for inputs in calls]
    results = {}
    for extension in extensions:
        results[extension] = convert(source, source.with_name("result" + extension))
        runtime = vendors.load(results[extension])
        for inputs, outputs in zip(calls, expected, strict=True):
            vendors.assert_close(runtime(inputs), outputs, tolerance)
    return results

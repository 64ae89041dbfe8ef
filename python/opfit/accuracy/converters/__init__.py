"""Converters: a data set's own files become samples. A converter's docstring tells the user what it expects."""

from . import dense, detection, lists
from .labels import CONVERTERS

__all__ = ["CONVERTERS", "dense", "detection", "lists"]

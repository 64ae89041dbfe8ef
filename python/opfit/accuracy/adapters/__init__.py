"""Adapters: a model's outputs become a prediction. Importing a module registers its adapters."""

from . import dense, detection, instances, yolo
from .outputs import ADAPTERS

__all__ = ["ADAPTERS", "dense", "detection", "instances", "yolo"]

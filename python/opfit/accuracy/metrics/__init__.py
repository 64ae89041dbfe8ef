"""Metrics. Importing a module registers its metrics."""

from . import coco, counting, custom, detection, distances
from .base import METRICS, Metric, Score

__all__ = ["METRICS", "Metric", "Score", "coco", "counting", "custom", "detection", "distances"]

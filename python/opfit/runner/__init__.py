"""Runs models on the vendors' runtimes, with one module for each.

The modules can be imported. The opfit binary also has them built in, and sends them to a Python that it starts with
bootstrap.py. So they may import only each other, and need only Python 3.7, numpy and the runtime that is asked for.
That lets them work on a small device at the far end of `--via`.
"""

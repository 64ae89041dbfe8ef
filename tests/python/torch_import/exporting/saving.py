"""Saves a PyTorch module as a test case: NAME/model.pt2, with inputs_N.npz and expected_N.npz for each call."""

from pathlib import Path

import numpy as np
import torch
from torch.utils import _pytree


class Call(torch.nn.Module):
    """Calls function(*modules, *inputs), and returns the tensors of its result as a flat tuple."""

    def __init__(self, function, *modules):
        super().__init__()
        self.function = function
        self.parts = torch.nn.ModuleList(modules)

    def forward(self, *inputs):
        leaves = _pytree.tree_leaves(self.function(*self.parts, *inputs))
        return tuple(leaf for leaf in leaves if isinstance(leaf, torch.Tensor))


def save_case(folder: Path, module, calls, core_aten=False, free_axes=None):
    """Exports with the first of `calls`. `free_axes` has, for each input, the axes whose size may change."""
    folder.mkdir(parents=True, exist_ok=True)
    dynamic = free_axes and (tuple(dict.fromkeys(axes, torch.export.Dim.AUTO) for axes in free_axes),)
    program = torch.export.export(module.eval(), tuple(x.clone() for x in calls[0]), dynamic_shapes=dynamic)
    torch.export.save(program.run_decompositions() if core_aten else program, folder / "model.pt2")
    for index, inputs in enumerate(calls):
        np.savez(folder / f"inputs_{index}.npz", *(x.numpy() for x in inputs))
        with torch.no_grad():
            np.savez(folder / f"expected_{index}.npz", *(y.detach().numpy() for y in module(*inputs)))

"""Run with a Python that has h5py: python -m support.save_hdf5_variants MODEL.h5 FOLDER

Saves copies of a Keras model in which one kernel is stored in each of the other ways that HDF5 offers.
"""

import shutil
import sys
from pathlib import Path

import h5py


def store(file, name, kernel, way, elsewhere):
    if way == "gzip":
        file.create_dataset(name, data=kernel, chunks=True, compression="gzip", shuffle=True)
    elif way == "float64":
        file[name] = kernel.astype("<f8")
    elif way == "big_endian":
        file[name] = kernel.astype(">f4")
    elif way == "plugin":
        file.create_dataset(name, data=kernel * 0, compression="lzf")
    elif way == "bomb":
        file.create_dataset(name, (1 << 20, 1 << 20), "f4", chunks=(1, 1024))
    elif way == "external_storage":
        kernel.tofile(elsewhere)
        file.create_dataset(name, kernel.shape, "f4", external=[(str(elsewhere), 0, kernel.nbytes)])
    else:
        with h5py.File(elsewhere, "w") as other:
            other["kernel"] = kernel
        if way == "external_link":
            file[name] = h5py.ExternalLink(str(elsewhere), "kernel")
        else:
            layout = h5py.VirtualLayout(kernel.shape, "f4")
            layout[:] = h5py.VirtualSource(str(elsewhere).replace("%", "%%"), "kernel", kernel.shape)
            file.create_virtual_dataset(name, layout)


if __name__ == "__main__":
    for way in ("gzip", "float64", "big_endian", "plugin", "bomb", "external_storage", "external_link", "virtual"):
        path = Path(shutil.copyfile(sys.argv[1], Path(sys.argv[2]) / f"{way}.h5"))
        with h5py.File(path, "r+") as file:
            group = next(each for each in file["model_weights"].values() if len(each.attrs["weight_names"]))
            name = f"{group.name}/{group.attrs['weight_names'].astype(str)[0]}"
            kernel = file[name][()]
            del file[name]
            store(file, name, kernel, way, path.with_suffix(".data"))

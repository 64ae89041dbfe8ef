"""A file for each library and codec that opfit reads with, to show that a build has them all."""

import shutil
import subprocess
import zipfile

import numpy as np
from PIL import Image

from .cli import CORPUS, ROOT
from .feeding import pixels, save_tone
from .frameworks import framework_python
from .small_models import identity

TIFF_CODECS = ["raw", "jpeg", "lzma", "packbits", "tiff_adobe_deflate", "tiff_lzw", "zstd"]
PICTURES = ["p.bmp", "p.jpg", "p.png", "p.webp", "turned.jpg", "group4.tif", *(f"{each}.tif" for each in TIFF_CODECS)]
ARRAYS = ["deflate.npz", "bzip2.npz"]
SOUNDS = ["s.wav", "s.aiff", "s.flac", "s.ogg", "s.opus", "s.mp3"]
MODELS = ["gzip.h5", "model.keras", "model.pt2", "saved_model"]


def save_pictures(folder):
    picture = Image.fromarray(pixels(48, 64, 3))
    for name in PICTURES[:4]:
        picture.save(folder / name)
    tags = Image.Exif()
    tags[0x0112] = 6  # the orientation
    picture.save(folder / "turned.jpg", exif=tags)
    picture.convert("1").save(folder / "group4.tif", compression="group4")
    for codec in TIFF_CODECS:
        picture.save(folder / f"{codec}.tif", compression=codec)


def save_arrays(folder):
    for name, method in zip(ARRAYS, (zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2), strict=True):
        with zipfile.ZipFile(folder / name, "w", method) as archive, archive.open("x.npy", "w") as member:
            np.save(member, pixels(1, 48, 64, 3).astype(np.float32))


def save_sounds(folder):
    """Needs Debian's sndfile-programs."""
    source = save_tone(folder / SOUNDS[0], 48000)
    for name in SOUNDS[1:]:
        subprocess.run(["sndfile-convert", source, folder / name], check=True)


def save_models(folder):
    sources = CORPUS / "sources"
    script = ["-m", "support.save_hdf5_variants", sources / "h5_point_history/model.h5", folder]
    subprocess.run([framework_python("tensorflow"), *script], check=True, cwd=ROOT / "tests/python")
    shutil.copy(sources / "made_keras3_convnet/model.keras", folder)
    shutil.copy(sources / "made_pt2_lstm/model.pt2", folder)
    shutil.copytree(next(sources.glob("sm2_half_plus_two/**/saved_model.pb")).parent, folder / "saved_model")


def save_library_files(folder):
    for save in (save_pictures, save_arrays, save_sounds, save_models):
        save(folder)
    identity(folder / "picture.onnx", [1, "h", "w", 3])
    identity(folder / "sound.onnx", [1, "samples"])

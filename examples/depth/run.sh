#!/bin/sh
# Scores a sparse-to-dense depth model, then quantizes it within a drop of its own metric: sh run.sh FOLDER
set -eu
here=$(cd "$(dirname "$0")" && pwd)
python "$here/make.py" "$1"
cp "$here/config.yml" "$here/my_metric.py" "$1"
cd "$1"

opfit eval -c config.yml -m depth.onnx --dry-run
opfit eval -c config.yml -m depth.onnx -ss 12 --save-inputs calibration
opfit convert depth.onnx -o depth_int8.onnx --calibrate calibration \
  --max-drop 0.02 --score 'opfit eval -c config.yml -m {} --score within'
opfit eval -c config.yml -m depth.onnx depth_int8.onnx --csv_result results.csv

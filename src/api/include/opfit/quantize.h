#pragma once

#include <functional>
#include <optional>

#include "opfit/common.h"

namespace opfit {

// For --quantize int8 and int16. int4 uses `sources`, `samples` and `keep_float`.
struct CalibrationOptions {
  std::vector<std::string> sources;     // as DataOptions::sources; its `prepare` applies to these too
  int samples = 300;                    // the most that are taken, spread evenly
  std::string cache;                    // ranges are read from this file if it exists, and else saved to it
  std::vector<std::string> keep_float;  // patterns, with * and ?, for the names, ops or modules of layers
  bool split_outputs = false;
  bool plain = false;  // least-error ranges only: no equalization, no bias correction
  bool blind = false;  // make the ranges up: the result has the right form and wrong numbers, for `check`

  // Layers are lifted to 16 bits or float until the score is at most `max_drop` below the float model's.
  std::optional<double> max_drop;
  std::string score_command;                             // {} is a model's path; it prints the score last
  std::function<double(const std::string& path)> score;  // in place of the command

  std::function<void(const std::string& stage, size_t done, size_t total)> progress;
};

struct NoiseLevel {
  std::string name;
  std::string op;       // of a layer
  double decibels = 0;  // signal to noise at the outputs; each 6 dB halves the error
};

struct QuantizationReport {
  std::string mode;
  int64_t samples = 0;
  std::vector<std::string> data;      // what each input was fed, and how it was prepared
  std::vector<NoiseLevel> outputs;    // on the built-in engine, against the float model, on calibration samples
  std::vector<NoiseLevel> costliest;  // each layer quantized alone
  std::optional<double> float_score;
  std::optional<double> score;
  std::vector<std::string> lifted;  // "NAME (int16)"
};

}  // namespace opfit

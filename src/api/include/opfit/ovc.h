#pragma once

#include "opfit/convert.h"

// The flags of OpenVINO's converters, with their grammar and their defaults.
namespace opfit {

struct OvcOptions {
  std::string input_model;
  std::string output_model;  // a file, or a folder
  std::string input;         // "a[1,100],b[1,?]" or "[1,100],[1,?]"
  std::string output;
  std::string compress_to_fp16;  // "True" by default
};

struct MoOptions {
  std::string input_model;
  std::string saved_model_dir;
  std::string saved_model_tags;
  std::string model_name;
  std::string output_dir;
  std::string framework;
  std::string input;  // "name[shape]{type}->value,..."
  std::string input_shape;
  std::string output;
  int batch = 0;
  std::string freeze_placeholder_with_value;
  std::string mean_values;
  std::string scale_values;
  std::string scale;
  bool reverse_input_channels = false;
  std::string layout;
  std::string source_layout;
  std::string target_layout;
  std::string compress_to_fp16;
  std::string data_type;
};

// The conversion that these flags ask for. What cannot be honoured is an Error that names the flag.
ConvertOptions translate(const OvcOptions& options);
ConvertOptions translate(const MoOptions& options);

}  // namespace opfit

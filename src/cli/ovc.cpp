#include "opfit/ovc.h"

#include "cli/commands.h"
#include "cli/other_flags.h"
#include "cli/shared_flags.h"

namespace opfit::cli {
namespace {

constexpr const char* kNoExtensions = "opfit loads no extensions; cut the model around the custom layers instead";

Flag compression_flag(std::string& target) {
  return {"--compress_to_fp16", "[True|False]", &target, "Store the weights as float16 (True)", false, kTruthValues};
}

}  // namespace

Command ovc_command() {
  const auto options = std::make_shared<OvcOptions>();
  const auto others = std::make_shared<OtherFlags>();
  FlagGroup flags = {"Options",
                     {model_argument(options->input_model),
                      {"--output_model", "PATH", &options->output_model, "The .xml to write, or its folder"},
                      {"--input", "NAME[SHAPE],...", &options->input, "The inputs, and their shapes"},
                      {"--output", "A,B", &options->output, "The outputs to keep, in order"},
                      compression_flag(options->compress_to_fp16)}};
  others->ignore(flags, {"--verbose"});
  others->refuse(flags, {"--extension"}, kNoExtensions);
  return {.name = "ovc",
          .summary = "Convert to OpenVINO IR, with the flags of ovc",
          .groups = {flags, others->own()},
          .examples = "  opfit ovc model.onnx --input 'images[1,3,640,640]' --output_model out/",
          .run = [options, others](bool json) { return others->run([&] { return translate(*options); }, json); },
          .takes_prefixes = true};
}

Command mo_command() {
  const auto options = std::make_shared<MoOptions>();
  const auto others = std::make_shared<OtherFlags>();
  FlagGroup flags = {
      "Options",
      {{"-m,-w,--input_model", "FILE", &options->input_model, "An .onnx, .tflite, .xml or .pb file"},
       {"--saved_model_dir", "FOLDER", &options->saved_model_dir, "A SavedModel, in place of --input_model"},
       {"--saved_model_tags", "serve", &options->saved_model_tags, "The tags of its graph"},
       {"-n,--model_name", "NAME", &options->model_name, "The name of the files to write; by default the model's"},
       {"-o,--output_dir", "FOLDER", &options->output_dir, "Where to write them"},
       {"--framework", "NAME", &options->framework, "onnx, tflite or tf"},
       {"--input", "LIST", &options->input, "NAME[SHAPE]{TYPE}->VALUE,...; an inner name cuts the model"},
       {"--input_shape", "[1,3,?,?],...", &options->input_shape, "A shape for each input"},
       {"--output", "A,B", &options->output, "The outputs, in order; an inner name cuts the model"},
       {"-b,--batch", "N", &options->batch, "The batch size"},
       {"--freeze_placeholder_with_value", "LIST", &options->freeze_placeholder_with_value, "NAME->VALUE,..."},
       {"--reverse_input_channels", "", &options->reverse_input_channels, "Build in a swap of RGB and BGR"},
       {"--mean_values", "NAME[A,B,C],...", &options->mean_values, "Build in a subtraction, after the swap"},
       {"--scale_values", "NAME[A,B,C],...", &options->scale_values, "Build in a division, after the subtraction"},
       {"-s,--scale", "X", &options->scale, "Divide every input by one number"},
       {"--layout", "NAME(FROM[->TO]),...", &options->layout, "Name a port's axes, and perhaps reorder them"},
       {"--source_layout", "NAME(FROM),...", &options->source_layout, "The first half of --layout"},
       {"--target_layout", "NAME(TO),...", &options->target_layout, "The second half"},
       compression_flag(options->compress_to_fp16),
       {"--data_type", "FP16|FP32", &options->data_type, "FP32 turns the compression off"}}};
  others->ignore(flags, {"--silent", "--progress", "--stream_output", "--use_new_frontend", "--use_legacy_frontend",
                         "--disable_nhwc_to_nchw"});
  others->ignore_with_value(flags, "--log_level");
  others->ignore_with_value(flags, "--tensorboard_logdir");
  others->refuse(flags, {"--extensions", "--tensorflow_custom_layer_libraries"}, kNoExtensions);
  others->refuse(flags, {"--static_shape"}, "fix the shapes with --input_shape, and all shape arithmetic folds", true);
  others->refuse(flags,
                 {"--transform", "--transformations_config", "--tensorflow_use_custom_operations_config",
                  "--tensorflow_custom_operations_config_update", "--tensorflow_object_detection_api_pipeline_config"},
                 "opfit runs none of Model Optimizer's transformations");
  others->refuse(flags, {"--input_meta_graph", "--input_checkpoint"},
                 "opfit reads no checkpoints; freeze the graph, or save it as a SavedModel");
  others->refuse(flags, {"--input_model_is_text"}, "opfit reads only binary graphs", true);
  others->refuse(flags, {"--input_proto", "--mean_file", "--input_symbol", "--counts"},
                 "opfit does not read Caffe, MXNet or Kaldi models; export one to ONNX");
  return {
      .name = "mo",
      .summary = "Convert to OpenVINO IR, with the flags of Model Optimizer",
      .groups = {flags, others->own()},
      .examples = "  opfit mo --input_model model.onnx --mean_values '[123.7,116.3,103.5]' --reverse_input_channels",
      .run = [options, others](bool json) { return others->run([&] { return translate(*options); }, json); },
      .takes_prefixes = true};
}

}  // namespace opfit::cli

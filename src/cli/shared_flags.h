#pragma once

#include "cli/command.h"
#include "opfit/convert.h"

// Flags that several commands take. What they point at must outlive the command.
namespace opfit::cli {

Flag model_argument(std::string& model);
Flag shape_flag(std::vector<std::string>& shapes);
Flag report_flag(std::string& path);
Flag memory_limit_flag(std::string& limit);
Flag avoid_flag(std::vector<std::string>& avoid);
FlagGroup data_flags(DataOptions& data);
std::vector<Flag> host_flags(HostOptions& host);
FlagGroup verify_flags(VerifyOptions& verify);
// tflite_convert's way: one shape for each of --input_arrays, with colons between them.
void add_input_shapes(const std::string& input_shapes, EditOptions& edit);
FlagGroup edit_flags(EditOptions& edit);

// Converts and reports, for `convert` and the commands that stand in for other tools. Returns the exit status.
int convert_and_report(const ConvertOptions& options, bool json, const std::string& page = {});

}  // namespace opfit::cli

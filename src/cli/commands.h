#pragma once

#include "cli/command.h"

// Each is defined in the file of its name, and listed in main.cpp.
namespace opfit::cli {

Command check_command();
Command compare_command();
Command convert_command();
Command doctor_command();
Command inspect_command();
Command install_command();  // in doctor.cpp
Command mo_command();       // in ovc.cpp
Command ovc_command();
Command probe_command();
Command reduce_command();
Command run_command();
Command targets_command();
Command tflite_convert_command();

// These two are in hand_over.cpp.
Command eval_command();
Command zoo_command();

}  // namespace opfit::cli

#pragma once

#include "formats/common/foreign_model.h"

namespace opfit::onnx {

std::string export_advice(const ForeignModel& model);  // the command that exports it to ONNX

}  // namespace opfit::onnx

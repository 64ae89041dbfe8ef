#pragma once

#include "formats/common/probe_support.h"

namespace opfit::onnx {

extern const ProbeSupport kProbeSupport;

}  // namespace opfit::onnx

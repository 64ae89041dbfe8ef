#pragma once

#include "formats/common/probe_support.h"

namespace opfit::tflite {

extern const ProbeSupport kProbeSupport;

}  // namespace opfit::tflite

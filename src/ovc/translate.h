#pragma once

#include "opfit/ovc.h"

// The grammar of the flags of OpenVINO's converters, `ovc` and `mo`.
namespace opfit::ovc {

// The same request as flags of `convert`. BadInput names a flag that cannot be honoured.
ConvertOptions to_convert_options(const OvcOptions& options);
ConvertOptions to_convert_options(const MoOptions& options);

}  // namespace opfit::ovc

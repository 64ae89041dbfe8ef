#include "opfit/ovc.h"

#include "api/errors.h"
#include "ovc/translate.h"

namespace opfit {

ConvertOptions translate(const OvcOptions& options) try { return ovc::to_convert_options(options); } catch (...) {
  rethrow_as_error();
}

ConvertOptions translate(const MoOptions& options) try { return ovc::to_convert_options(options); } catch (...) {
  rethrow_as_error();
}

}  // namespace opfit

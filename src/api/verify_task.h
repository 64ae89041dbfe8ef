#pragma once

#include "api/request.h"
#include "verify/compiled.h"

namespace opfit {

// How to verify the request's result. After a failure, its callbacks read the source again and convert it with other
// options, into a scratch folder. They refer to `request`.
VerifyTask verify_task(const Request& request);

}  // namespace opfit

#pragma once

#include "opfit/check.h"
#include "report/common.h"

namespace opfit {

// That of the model which the advice leads to, and else that of the file as it stands.
const std::optional<Share>& final_share(const CheckResult& result);

const char* name_of(Verdict verdict);
std::string to_text(const CheckResult& result);
Json to_json(const CheckResult& result);

}  // namespace opfit

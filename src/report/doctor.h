#pragma once

#include "opfit/doctor.h"
#include "report/common.h"

namespace opfit {

std::string to_text(const DoctorResult& result);
Json to_json(const DoctorResult& result);

std::string to_text(const InstallPlan& plan);
std::string to_text(const InstallResult& result);
Json to_json(const InstallResult& result);

}  // namespace opfit

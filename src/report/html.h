#pragma once

#include "opfit/check.h"
#include "opfit/inspect.h"

// One page that needs nothing else: the verdict, the graph, the error along the layers, and a table of them.
namespace opfit {

// So that a wrong name or a missing folder is told before the work, and before a model is written.
void check_report_path(const std::string& path);

void write_report(const std::string& path, const CheckResult& result);
void write_report(const std::string& path, const Comparison& comparison, const std::string& tested_model);
void write_report(const std::string& path, const ConvertResult& result, const std::vector<LayerOutline>& source);
void write_report(const std::string& path, const Error& refusal, const std::string& model,
                  const std::vector<LayerOutline>& source);

}  // namespace opfit

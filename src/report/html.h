#pragma once

#include "opfit/check.h"
#include "opfit/inspect.h"

// Writes a self-contained HTML page: the verdict, the graph, the error layer by layer, and a table of the layers.
namespace opfit {

// Call this first, so that a wrong name or a missing folder is reported before the work is done or a model is written.
void check_report_path(const std::string& path);

void write_report(const std::string& path, const CheckResult& result);
void write_report(const std::string& path, const TargetSurvey& survey);
void write_report(const std::string& path, const Comparison& comparison, const std::string& tested_model);
void write_report(const std::string& path, const ConvertResult& result, const std::vector<LayerOutline>& source);
void write_report(const std::string& path, const Error& refusal, const std::string& model,
                  const std::vector<LayerOutline>& source);

}  // namespace opfit

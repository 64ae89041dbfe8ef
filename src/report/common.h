#pragma once

#include "opfit/common.h"
#include "report/json.h"

// The parts that several reports share. Each to_text ends in a newline.
namespace opfit {

Json to_json(const PortInfo& port);
Json to_json(const ModelInfo& model);
Json to_json(const LayerProblem& layer);
Json to_json(const Error& error);
Json counts_to_json(const std::vector<NameCount>& counts);  // an object
Json text_or_null(const std::string& text);
Json number_or_null(std::optional<int64_t> number);

// Every layer, in the file's order; those that are blocked for one reason are listed together.
std::string to_text(const std::vector<LayerProblem>& layers);
std::string to_text(const Error& error);

std::string printable(std::string_view text);  // with control characters escaped, for names from a file
std::string printable_lines(std::string_view text, std::string_view kept = "\n");  // the same, but for these
std::string port_text(const PortInfo& port);                    // "x  int8[1,3,batch]  scale 0.5, zero point -128"
std::string size_text(int64_t bytes);                           // "3.5 MB"
std::string counts_text(const std::vector<NameCount>& counts);  // "Conv 52, Relu 35"
int64_t total(const std::vector<NameCount>& counts);

// A labelled line of a report, wrapped. An empty label continues the one before.
std::string row(std::string_view label, std::string_view text);
std::string rows(std::string_view label, const std::vector<std::string>& texts);

}  // namespace opfit

// Serves thousands of small requests in one process, since starting the program would take longer than each of them.
// A request is a line of words between tabs. Its answer is one too: the exit status, and then the results.
#include <iostream>

#include "formats/formats.h"
#include "legalize/rewrite.h"
#include "opfit/convert.h"
#include "opfit/error.h"
#include "opfit/run.h"

namespace opfit {
namespace {

Strings words_of(const std::string& line) {
  Strings words(1);
  for (const char letter : line) {
    if (letter == '\t') {
      words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  return words;
}

Strings results_of(const Strings& words) {
  Strings results;
  if (words[0] == "convert") {  // MODEL OUTPUT
    convert({.model = words.at(1), .output = words.at(2), .no_verify = true});
  } else if (words[0] == "run") {  // MODEL OUTPUT [DATA]
    run({.model = words.at(1), .data = {Strings(words.begin() + 3, words.end())}, .output = words.at(2)});
  } else if (words[0] == "layers") {  // MODEL
    for_each_node(read_model(words.at(1)).graph, [&](const Node& node) { results.push_back(node.type); });
  } else if (words[0] == "ops") {  // a file name of the format
    results = format_for_extension(words.at(1))->importer->imported_ops();
  } else if (words[0] == "rewrites") {
    for (const Rewrite& each : all_rewrites()) results.push_back(fmt::format("{}:{}", each.name, each.fidelity));
  } else {
    bad_input("there is no request \"{}\"", words[0]);
  }
  return results;
}

// A refusal names the ops of the layers that are blocked.
std::string answer_to(const std::string& request) {
  Strings answer{"0"};
  try {
    for (std::string& result : results_of(words_of(request))) answer.push_back(std::move(result));
  } catch (const Error& error) {
    answer = {std::to_string(static_cast<int>(error.cause))};
    for (const LayerProblem& layer : error.layers) answer.push_back(layer.op);
  }
  return join(answer, "\t");
}

}  // namespace
}  // namespace opfit

int main() {
  for (std::string request; std::getline(std::cin, request);) std::cout << opfit::answer_to(request) << std::endl;
}

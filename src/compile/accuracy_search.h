#pragma once

#include "quantize/quantizer.h"

// The search behind --max-drop. It calibrates once, and only varies which layers are lifted out of 8 bits.
namespace opfit {

struct AccuracyGoal {
  std::function<double(Graph candidate)> score;
  double max_drop = 0;  // below the float graph's score
  std::string target_name;
};

struct Lifting {
  Quantizer::Lifted layers;
  Strings names;  // "NAME (int16)"
  std::optional<double> float_score;
  std::optional<double> score;
};

// Lifts the fewest of the layers that lose most, to the narrowest width that meets the goal. Refuses if no choice that
// the scheme allows does.
Lifting lift_until_accurate(const Graph& float_graph, const Quantizer& quantizer, const Scheme& scheme,
                            const AccuracyGoal& goal);

}  // namespace opfit

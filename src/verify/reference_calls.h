#pragma once

#include "data/samples.h"
#include "passes/io_map.h"
#include "runtime/session.h"
#include "verify/difference.h"
#include "verify/model_under_test.h"

namespace opfit {

// One call of the reference, recorded so that any number of other runs can be compared with it.
struct ReferenceCall {
  std::string name;
  Tensors reference_inputs;
  Tensors inputs;  // the same values, in the tested model's types and layout
  Tensors expected;
  bool resets = false;  // state is forgotten before it
};

using ReferenceCalls = std::vector<ReferenceCall>;

constexpr int kCallsWithState = 3;

// These run the reference on seeded inputs, at sizes that it takes, and refuse with the runtime's reason if there are
// none. `seeded_calls` makes two calls, or three in a row with state. Within a budget of work it adds more: at other
// input ranges if an output hardly changes, at other sizes if `can_resize`, and with other seeds if it is quantized.
ReferenceCall seeded_call(const ModelUnderTest& reference, InferenceSession& session, const IoMap& io_map);
ReferenceCalls seeded_calls(const ModelUnderTest& reference, InferenceSession& session, const IoMap& io_map,
                            bool has_state, bool can_resize = true);

// The same call with its float inputs negated, unless that makes NaN or does not run. Values that are all negative
// expose a runtime that mistakes zero for the lowest value.
std::optional<ReferenceCall> negated_call(const ReferenceCall& recorded_call, InferenceSession& session,
                                          const IoMap& io_map);

// Runs the reference on the first `count` samples, which suit its inputs if `for_reference`, else the tested model's.
ReferenceCalls calls_on(const Samples& samples, size_t count, bool for_reference, InferenceSession& session,
                        const IoMap& io_map);

}  // namespace opfit

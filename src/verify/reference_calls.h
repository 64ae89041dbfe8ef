#pragma once

#include "data/samples.h"
#include "passes/io_map.h"
#include "runtime/session.h"
#include "verify/difference.h"
#include "verify/model_under_test.h"

namespace opfit {

// One call of the reference, kept so that any number of other runs can be held against it.
struct ReferenceCall {
  std::string name;
  Tensors reference_inputs;
  Tensors inputs;  // the same, for the changed model
  Tensors expected;
  bool resets = false;  // state is forgotten before it
};

using ReferenceCalls = std::vector<ReferenceCall>;

constexpr int kCallsWithState = 3;

// These run the reference on seeded inputs, at sizes that it takes, and refuse with the runtime's reason if there are
// none. The second makes two calls, or three in a row with state. As far as its budget goes, it adds calls that make
// dull outputs move, calls at other sizes unless the tested runtime cannot resize, and more for a quantized model.
ReferenceCall seeded_call(const ModelUnderTest& reference, InferenceSession& session, const IoMap& io_map);
ReferenceCalls seeded_calls(const ModelUnderTest& reference, InferenceSession& session, const IoMap& io_map,
                            bool has_state, bool can_resize = true);

// The trial with the signs of its floats turned, unless that makes NaN or does not run. Values that are all negative
// show a runtime that mistakes zero for the lowest value.
std::optional<ReferenceCall> negated_call(const ReferenceCall& recorded_call, InferenceSession& session,
                                          const IoMap& io_map);

// `for_reference` says whose inputs the samples suit.
ReferenceCalls calls_on(const Samples& samples, size_t count, bool for_reference, InferenceSession& session,
                        const IoMap& io_map);

}  // namespace opfit

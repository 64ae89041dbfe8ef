#pragma once

#include "opfit/common.h"
#include "verify/model_under_test.h"

namespace opfit {

// How `data.encoder` is run.
struct EncoderRun {
  std::string runtime;  // empty: the file's own, or else the built-in one
  HostOptions host;
  int threads = 0;
  size_t most_samples = 0;       // of each source, spread evenly
  bool takes_one_whole = false;  // BadInput for several samples, and for a sound that would be cut
};

// Runs the encoder on each of `sources`, and makes those stand for its outputs, under the names of the decoder's
// inputs. Returns sentences on how the encoder was fed.
Strings encode_sources(DataOptions& data, const Strings& sources, const ModelUnderTest& decoder, const EncoderRun& how);

}  // namespace opfit

#include "harness.h"
#include "opfit/convert.h"

// Reads the profile, and then converts a model for that target.
int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace opfit::fuzz;
  const opfit::Path profile = saved("target.yaml", text_of(data, size));
  expect_clear_answer([&] {
    opfit::convert({.model = "examples/quickstart/shapes.onnx",
                    .output = (profile.parent_path() / "out").string(),
                    .target = profile.string(),
                    .no_verify = true});
  });
  return 0;
}

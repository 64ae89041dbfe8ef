// fit_model MODEL OUTPUT [TARGET]: converts a model, and says how the result was verified.
#include <opfit/convert.h>

#include <cstdio>

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::fputs("usage: fit_model MODEL OUTPUT [TARGET]\n", stderr);
    return 2;
  }
  const opfit::ConvertResult result =
      opfit::convert({.model = argv[1], .output = argv[2], .target = argc > 3 ? argv[3] : ""});
  for (const std::string& file : result.files) std::printf("wrote %s\n", file.c_str());
  if (result.verification) {
    std::printf("%s on %s\n", result.failed() ? "differs" : "verified", result.verification->tested.runtime.c_str());
  }
  return result.failed() ? 1 : 0;
} catch (const opfit::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  for (const opfit::LayerProblem& layer : error.layers) {
    std::fprintf(stderr, "  %s \"%s\": %s\n", layer.op.c_str(), layer.node.c_str(), layer.reason.c_str());
  }
  return static_cast<int>(error.cause);
}

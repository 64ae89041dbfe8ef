#include "harness.h"

#include <unistd.h>

#include <array>
#include <fstream>
#include <numeric>

#include "api/errors.h"
#include "data/samples.h"
#include "opfit/convert.h"

namespace opfit::fuzz {
namespace {

struct Folder {
  Folder() { std::filesystem::create_directories(path); }
  ~Folder() { std::filesystem::remove_all(path); }

  const Path path = std::filesystem::temp_directory_path() / fmt::format("opfit-fuzz-{}", getpid());
};

}  // namespace

std::string_view text_of(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }

Path saved(const std::string& name, std::string_view contents) {
  static const Folder folder;
  std::ofstream(folder.path / name, std::ios::binary) << contents;
  return folder.path / name;
}

void expect_clear_answer(const std::function<void()>& action) try {
  try {
    action();
  } catch (...) {
    rethrow_as_error();
  }
} catch (const Error& error) {
  if (!std::string_view(error.what()).starts_with("internal error")) return;
  fmt::print(stderr, "{}\n", error.what());
  std::abort();
}

void convert_model(const Path& model, std::string_view contents) {
  constexpr std::array kOutputs{"out.onnx", "out.tflite", "out.xml"};
  const size_t choice = std::accumulate(contents.begin(), contents.end(), size_t{0}) % kOutputs.size();
  const Path output = model.parent_path() / kOutputs[choice];
  expect_clear_answer([&] { convert({.model = model.string(), .output = output.string(), .no_verify = true}); });
}

void feed(const Path& data) {
  static const InputSpecs inputs{{"0", Type::unknown()},
                                 {"0", {DType::float32, {Dim::input_symbol(), 2, 3}}},
                                 {"0", {DType::int8, {6}, Quantization::per_tensor(0.5F, 1)}},
                                 {"0", {DType::int64, {}}}};
  for (const InputSpec& input : inputs) {
    expect_clear_answer([&] {
      const Samples samples({input}, {data.string()}, {});
      samples.at(samples.size() - 1);
    });
  }
}

}  // namespace opfit::fuzz

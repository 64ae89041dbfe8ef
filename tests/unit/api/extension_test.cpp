#include <gtest/gtest.h>

#include <fstream>

#include "formats/formats.h"
#include "opfit/check.h"
#include "opfit/convert.h"
#include "opfit/inspect.h"
#include "opfit/reduce.h"
#include "support/platform/scratch.h"
#include "toy.h"

namespace opfit {
namespace {

template <class Call>
std::string error_of(const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

class Toy : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    register_format(toy::kFormat);
    register_format(toy::kListingFormat);
    register_runtime(toy::runtime());
  }

  std::string path(const std::string& name) const { return (folder_.path() / name).string(); }

  std::string file(const std::string& name, std::string_view text) const {
    std::ofstream(path(name)) << text;
    return path(name);
  }

  ConvertResult converted(const std::string& source, const std::string& name) const {
    return convert({.model = source, .output = path(name), .verify = {.on = "builtin"}});
  }

  const ScratchFolder folder_;
  const std::string model_ = file("model.toy", "toy 4\nscale 2\nshift -1\n");
};

TEST_F(Toy, ConvertsToEveryFormatAndIsVerifiedAgainstItsOwnRuntime) {
  for (const char* name : {"model.onnx", "model.tflite", "model.xml"}) {
    const ConvertResult result = converted(model_, name);
    ASSERT_TRUE(result.verified()) << name;
    EXPECT_EQ(result.source.format, "Toy");
    EXPECT_EQ(result.verification->reference.runtime, "the toy runtime");
    EXPECT_EQ(result.files.at(0), path(name));
  }
}

TEST_F(Toy, AConversionOfAnotherModelDoesNotMatch) {
  converted(file("other.toy", "toy 4\nscale 2\nshift 1\n"), "other.onnx");
  const Comparison found = compare({.reference = model_, .model = path("other.onnx"), .verify = {.on = "builtin"}});
  EXPECT_FALSE(found.match);
  EXPECT_NEAR(found.outputs.at(0).largest_difference, 2, 1e-3);
}

TEST_F(Toy, ItsRuntimeCanBeTheOneUnderTest) {
  const auto against_engine = [&](const std::string& model) {
    return compare({.reference = model_, .model = model, .verify = {.on = "toy", .against = "builtin"}});
  };
  const Comparison same = against_engine("");
  EXPECT_TRUE(same.match);
  EXPECT_EQ(same.tested.runtime, "the toy runtime");
  EXPECT_FALSE(against_engine(file("other.toy", "toy 4\nscale 3\nshift -1\n")).match);
}

TEST_F(Toy, IsRecognisedByItsContent) {
  EXPECT_EQ(inspect({.model = file("misnamed.onnx", "toy 2\nshift 1\n")}).model.format, "Toy");
}

TEST_F(Toy, AnUnknownOpIsNamed) {
  try {
    converted(file("odd.toy", "toy 4\nscale 2\ntwist 1\n"), "odd.onnx");
    FAIL();
  } catch (const Error& error) {
    ASSERT_EQ(error.layers.size(), 1U);
    EXPECT_EQ(error.layers[0].op, "twist");
  }
}

TEST_F(Toy, MessagesListItAsReadButNotAsWritten) {
  EXPECT_TRUE(error_of([&] { inspect({.model = file("notes", "no model")}); }).ends_with(" or Toy model"));
  EXPECT_TRUE(error_of([&] { converted(model_, "copy.toy"); }).ends_with(".onnx, .tflite, .xml or .list"));
  EXPECT_FALSE(std::filesystem::exists(path("copy.toy")));
}

TEST_F(Toy, AFormatThatIsOnlyWrittenIsNotClaimedToBeVerified) {
  const std::string target = file("printer.yaml", "version: 2\nformat: listing\nops: [mul, add]\n");
  EXPECT_EQ(check({.model = model_, .target = target}).verdict, Verdict::fits);

  const ConvertResult result = convert({.model = model_, .output = path("model.list"), .target = target});
  EXPECT_EQ(MappedFile(path("model.list")).text(), "mul\nadd\n");
  EXPECT_EQ(result.result.format, "Listing");
  EXPECT_EQ(result.result.layers, 2);
  EXPECT_FALSE(result.verified());
  EXPECT_EQ(result.warnings, Strings{"the result is not verified, because opfit does not read Listing files"});
}

TEST_F(Toy, CannotBeReducedSinceThatWritesIt) {
  const ReduceOptions options{.model = model_, .output = path("small.toy"), .verify = {.on = "builtin"}};
  EXPECT_TRUE(error_of([&] { reduce(options); }).ends_with("opfit cannot write Toy; convert it first"));
}

}  // namespace
}  // namespace opfit

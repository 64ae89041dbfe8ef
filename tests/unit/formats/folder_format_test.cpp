#include <gtest/gtest.h>

#include <fstream>

#include "formats/formats.h"
#include "formats/model_files.h"
#include "support/platform/scratch.h"

namespace opfit {
namespace {

// A model of this format is a folder: a manifest, and the name of its graph in a further file.
constexpr Dialect kBox{"box", "Box"};

Model read_box(const MappedFile& manifest) {
  Model model{.origin = kBox};
  model.graph.name = MappedFile(manifest.path().parent_path() / "data" / "name").text();
  return model;
}

void write_box(const Model& model, StagedFiles& files) {
  const Path folder = files.destination().filename();
  files.create(folder / "manifest").write("box");
  files.create(folder / "data" / "name").write(model.graph.name);
}

constexpr Importer kImporter{
    .recognize = [](const MappedFile& file) { return file.text() == "box" ? Match::certain : Match::none; },
    .read = read_box};
constexpr Exporter kExporter{.write = write_box};
constexpr Format kFormat{
    .dialect = kBox, .extension = ".box", .main_file = "manifest", .importer = &kImporter, .exporter = &kExporter};

class FolderFormat : public ::testing::Test {
 protected:
  static void SetUpTestSuite() { register_format(kFormat); }

  std::vector<Path> save(const std::string& name, bool commits = true) const {
    Model model;
    model.graph.name = name;
    StagedFiles files(path_);
    format_for_extension(path_)->exporter->write(model, files);
    EXPECT_EQ(read_model(files.close()).graph.name, name);  // where it would be verified
    return commits ? files.commit() : std::vector<Path>();
  }

  const ScratchFolder folder_;
  const Path path_ = folder_.path() / "model.box";
};

TEST_F(FolderFormat, AppearsWholeOrNotAtAll) {
  save("dropped", false);
  EXPECT_TRUE(std::filesystem::is_empty(folder_.path()));
  EXPECT_EQ(save("kept"), std::vector{path_});
  EXPECT_EQ(read_model(path_).graph.name, "kept");
}

TEST_F(FolderFormat, ReplacesAnEarlierModelWithAllItsFiles) {
  save("first");
  std::ofstream(path_ / "stale") << "weights";
  save("second");
  EXPECT_EQ(read_model(path_).graph.name, "second");
  EXPECT_FALSE(std::filesystem::exists(path_ / "stale"));
}

TEST_F(FolderFormat, LeavesAnyOtherFolderAlone) {
  std::filesystem::create_directory(path_);
  std::ofstream(path_ / "thesis") << "years of work";
  EXPECT_THROW(save("model"), BadInput);
  EXPECT_THROW(read_model(path_), BadInput);
  EXPECT_TRUE(std::filesystem::exists(path_ / "thesis"));
}

TEST_F(FolderFormat, DoesNotReplaceAFolderThatHoldsTheSource) {
  save("first");
  EXPECT_THROW(protect_source(path_ / "data" / "name", read_model(path_), path_), BadInput);
}

}  // namespace
}  // namespace opfit

#include "support/platform/file.h"

#include <fstream>

#include "support/graphs.h"

namespace opfit::testing {
namespace {

TEST(StagedFiles, AppearOnlyOnCommit) {
  const Path folder = Path(::testing::TempDir()) / fmt::format("staged-{}", getpid());
  std::filesystem::create_directory(folder);
  std::ofstream(folder / "model.xml") << "old";
  StagedFiles(folder / "model.xml").create().write("abandoned");
  EXPECT_EQ(MappedFile(folder / "model.xml").text(), "old");
  {
    StagedFiles files(folder / "model.xml");
    files.create("model.bin").write("weights");
    files.create().write("new");
    EXPECT_EQ(files.commit(), (std::vector<Path>{folder / "model.xml", folder / "model.bin"}));
  }
  EXPECT_EQ(MappedFile(folder / "model.xml").text(), "new");
  EXPECT_EQ(std::filesystem::remove_all(folder), 3U);
}

}  // namespace
}  // namespace opfit::testing

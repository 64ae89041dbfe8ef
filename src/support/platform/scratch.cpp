#include "support/platform/scratch.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "support/error.h"

namespace opfit {

ScratchFolder::ScratchFolder() {
  std::string pattern = (std::filesystem::temp_directory_path() / kPrefix).string() + "XXXXXX";
  if (!mkdtemp(pattern.data())) bad_input("cannot make {}: {}", pattern, std::strerror(errno));
  path_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace opfit

#include "support/platform/system.h"

namespace opfit {

std::string_view system_name() { return "a web page"; }

Path program_path() { return {}; }

int usable_cores() { return 1; }

void prefer_huge_pages(void* /*block*/, size_t /*size*/) {}

}  // namespace opfit

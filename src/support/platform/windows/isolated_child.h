#pragma once

namespace opfit::win32 {

// For the start of main(). If run_isolated() has started this process, it does that work and exits.
void serve_if_isolated_child();

}  // namespace opfit::win32

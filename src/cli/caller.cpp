#include "cli/caller.h"

#include <utility>

namespace opfit::cli {
namespace {

thread_local Caller* innermost = nullptr;

}  // namespace

Caller::Caller() : outer_(std::exchange(innermost, this)) {}

Caller::~Caller() { innermost = outer_; }

Caller* Caller::current() { return innermost; }

}  // namespace opfit::cli

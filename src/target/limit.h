#pragma once

#include "target/datum.h"

namespace opfit {

enum class Grade : uint8_t { documented, observed, reported, unverified };
std::string to_string(Grade grade);

enum class Effect : uint8_t {
  avoided,  // the layer runs on the target, but slowly or not always, so it is rewritten where that is possible
  refused,  // the layer goes to the CPU or, on a target that has no fallback, stops the model
  fails,    // the whole model is rejected
  wrong,    // the layer is accepted and gives wrong numbers
};
std::string to_string(Effect effect);

// Where a limit comes from, and what happens to a layer that breaks it.
struct Evidence {
  std::string source;
  Grade grade = Grade::documented;
  Effect effect = Effect::refused;
  std::string note;  // a sentence that explains the limit
  std::string fix;
};

enum class Test : uint8_t { min, max, one_of, none_of, multiple_of, same_as, never };

struct Bound {
  Test test;
  Data operands;  // for same_as, the keys that lead from the layer to the other values
};

// One node of a tree of limits. It tests what `key` selects in its parent's aspect, or that aspect itself if it has
// no key. The check, its message and the line in `opfit targets` all come from this.
struct Limit {
  std::string key;
  std::vector<Bound> bounds;
  std::vector<Limit> all;
  std::vector<Limit> any;     // at least one must hold
  std::vector<Limit> when;    // it applies only if these hold
  std::vector<Limit> unless;  // and these do not
  Evidence evidence;
  AxisNaming naming = AxisNaming::by_role;  // each limit has its own, because a profile may extend an older one
};

// One way in which a node breaks a limit.
struct Breach {
  std::string found;    // "strides are [1,1,4,1]"
  std::string allowed;  // "only 1"; empty if `found` says it all
  const Evidence* evidence;
};

std::vector<Breach> breaches(const Limit& limit, const Node& node);  // every one, not just the first

struct LimitLine {
  std::string text;  // "strides only 1"
  const Evidence* evidence;
};
std::vector<LimitLine> describe(const Limit& limit);

}  // namespace opfit

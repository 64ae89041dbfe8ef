#pragma once

#include "target/profile.h"

// Checks the names in a profile against its format's op schema. A limit under a misspelt name would never apply.
namespace opfit {

// One use of a name in a profile's text.
struct Mention {
  enum class Role : uint8_t {
    op,
    key,    // a key of a layer
    value,  // a word that `key` is compared with
  };
  Role role;
  std::string name;
  std::string op;   // whose limits it is in; empty for those on every layer
  std::string key;  // for a value
  int line = 0;
  int position = 0;  // the same for each op that shares the text, by a list of ops or by a YAML alias
};

struct Mistake {
  int line;
  std::string cause;
};

// `custom_ops` are those that the profile declares. If it has no such list, an op whose name is unlike any of the
// formats' own also counts as custom.
std::optional<Mistake> first_mistake(const Profile& profile, AxisNaming naming, const std::vector<Mention>& mentions,
                                     const std::optional<Strings>& custom_ops);

// All the names under which files may hold this op, such as Relu and ReLU.
Strings synonyms_of(Dialect format, const std::string& op);

}  // namespace opfit

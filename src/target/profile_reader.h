#pragma once

#include "target/profile.h"

namespace opfit {

// What reading a profile needs besides its text.
struct ProfileContext {
  std::string origin;         // the file, for messages and for the default name
  std::string name_as_given;  // by the user, or by `extends`
  Dialect preferred;          // as for load_profile
  Strings runtimes;           // empty: any name is taken
  bool is_plain = false;      // a format's plain profile, from which the others get their defaults
  std::function<Profile(const std::string& name_or_path)> load_base;  // unset where `extends` has gone too deep
};

// Parses the YAML and checks its names. BadInput names the line and the cause.
Profile read_profile(std::string_view yaml, const ProfileContext& context);

}  // namespace opfit

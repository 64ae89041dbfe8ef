#include "cli/other_flags.h"

#include "cli/shared_flags.h"

namespace opfit::cli {

FlagGroup OtherFlags::own() {
  return {"opfit's own",
          {{"--no-verify", "", &no_verify_, "Do not run the result"},
           {"--force", "", &force_, "Write the result even if it fails verification"}}};
}

void OtherFlags::ignore(FlagGroup& group, std::initializer_list<const char*> switches) {
  for (const char* name : switches)
    group.flags.push_back({name, "", &ignored_.emplace_back(), "", false, kTruthValues});
}

void OtherFlags::ignore_with_value(FlagGroup& group, const char* name) {
  group.flags.push_back({name, "", &ignored_.emplace_back()});
}

void OtherFlags::refuse(FlagGroup& group, std::initializer_list<const char*> names, const char* reason,
                        bool is_switch) {
  for (const char* name : names) {
    Refused& flag = refused_.emplace_back(Refused{name, reason});
    group.flags.push_back({name, "", &flag.value, "", false, is_switch ? kTruthValues : ""});
  }
}

int OtherFlags::run(const std::function<ConvertOptions()>& translation, bool json) const {
  for (const Refused& flag : refused_) {
    if (!flag.value.empty()) throw Error(Error::Cause::bad_input, flag.name + " cannot be honoured: " + flag.reason);
  }
  ConvertOptions options = translation();
  options.no_verify = no_verify_;
  options.force = force_;
  return convert_and_report(options, json);
}

}  // namespace opfit::cli

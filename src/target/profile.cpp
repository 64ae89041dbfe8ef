#include "target/profile.h"

#include <algorithm>

#include "formats/formats.h"
#include "support/error.h"
#include "support/platform/file.h"
#include "support/words.h"
#include "target/profile_reader.h"

namespace opfit {
namespace {

struct Embedded {
  std::string_view file;
  std::string_view text;
};

constexpr Embedded kBuiltIn[] = {
#include "embedded/targets.inc"
};

constexpr int kMostBases = 16;

const Embedded* find_built_in(std::string_view name) {
  const auto* found = std::ranges::find(kBuiltIn, fmt::format("{}.yaml", name), &Embedded::file);
  return found == std::end(kBuiltIn) ? nullptr : found;
}

// A format that has opsets has a built-in target for each: its plain profile, held to that opset.
struct OpsetTarget {
  std::string name;
  Dialect format;
  int opset;
};

std::vector<OpsetTarget> opset_targets() {
  std::vector<OpsetTarget> targets;
  for (const Format* format : formats()) {
    if (!format->has_opsets()) continue;
    for (int opset = format->exporter->opsets->oldest; opset <= format->exporter->opsets->newest; ++opset) {
      targets.push_back({fmt::format("{}-opset{}", format->dialect.id, opset), format->dialect, opset});
    }
  }
  return targets;
}

Profile profile_of(const OpsetTarget& target) {
  Profile profile = plain_profile(target.format);
  profile.name = target.name;
  profile.description = fmt::format("{} runtimes and importers that stop at opset {}", target.format, target.opset);
  profile.opset = target.opset;
  return profile;
}

// People know a device by its maker or its brand, such as Rockchip or Coral, which the descriptions name.
[[noreturn]] void no_such_target(const std::string& typed, const Strings& runtimes) {
  Strings meant;
  for (const Embedded& built_in : kBuiltIn) {
    const Profile profile = load_profile(Path(built_in.file).stem().string(), runtimes);
    const std::string words = lowercase(fmt::format("{} {}", profile.name, profile.description));
    if (words.find(lowercase(typed)) != std::string::npos) meant.push_back(profile.name);
  }
  bad_input("there is no target \"{}\"{}. `opfit targets` lists the built-in ones; a YAML file also serves", typed,
            meant.empty() ? "" : fmt::format("; try {}", join_with(meant, "or")));
}

// A path is relative to `folder`. `depth` counts the profiles that extend this one.
Profile load(const std::string& name_or_path, const Path& folder, const Strings& runtimes, Dialect preferred,
             int depth) {
  const auto read = [&](std::string_view yaml, const Path& origin, bool is_plain) {
    ProfileContext context{origin.string(), name_or_path, preferred, runtimes, is_plain};
    if (depth <= kMostBases) {
      context.load_base = [&](const std::string& base) {
        return load(base, origin.parent_path(), runtimes, preferred, depth + 1);
      };
    }
    return read_profile(yaml, context);
  };

  const std::string name = lowercase(name_or_path);
  if (const Embedded* built_in = find_built_in(name)) {
    return read(built_in->text, built_in->file, format_with_id(name) != nullptr);
  }
  for (const OpsetTarget& target : opset_targets()) {
    if (target.name == name) return profile_of(target);
  }
  const Path path = folder / name_or_path;
  if (!path.has_extension() && !std::filesystem::exists(path)) no_such_target(name_or_path, runtimes);
  return read(MappedFile(path).text(), path, false);
}

}  // namespace

Strings built_in_profiles() {
  Strings names;
  for (const Embedded& profile : kBuiltIn) names.push_back(Path(profile.file).stem().string());
  for (const OpsetTarget& target : opset_targets()) names.push_back(target.name);
  std::ranges::sort(names);
  return names;
}

Profile load_profile(const std::string& name_or_path, const Strings& runtimes, Dialect preferred) {
  return load(name_or_path, {}, runtimes, preferred, 0);
}

const Profile& plain_profile(Dialect format) {
  thread_local std::map<Dialect, Profile> parsed;  // parsing takes longer than converting a small model
  if (const auto known = parsed.find(format); known != parsed.end()) return known->second;
  const std::string id(format.id);
  Profile profile =
      find_built_in(id) ? load_profile(id, {}) : Profile{.name = id, .format = format, .takes_other_ops = true};
  return parsed.emplace(format, std::move(profile)).first->second;
}

}  // namespace opfit

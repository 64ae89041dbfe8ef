#pragma once

#include "verify/seeding/forecast.h"
#include "verify/seeding/size_links.h"

namespace opfit {

// Values for the dynamic sizes of an imported graph's inputs.
struct SizeChoice {
  Bindings sizes;
  Forecast forecast;
};

// Kinds of sizes that can show a fault which the usual sizes hide.
enum class SizeAim : uint8_t {
  unequal,         // a batch of 2, and sides that are even, unequal and no multiples of 4
  odd,             // odd and unequal the other way round
  smallest,        // the least that the layers can take
  empty_cache,     // no rows yet in the inputs that new rows are joined to
  resize_ties,     // where rounding decides which cell a nearest Resize reads
  resize_lengths,  // where rounding decides how long a scaled axis becomes
};

// Offers sizes to a callback, the likeliest to work first, until it returns true. Each choice meets the graph's
// SizeLinks. Those on which a core op is known to fail, or which need too much memory, are left out.
class SizeChooser {
 public:
  using Taker = std::function<bool(const SizeChoice&)>;

  explicit SizeChooser(const Graph& graph);

  // Round sizes, the cheap ones first. A static graph has one choice, which is empty.
  bool offer_usual(const Taker& take) const;
  // Sizes for one aim, at which a call costs little more than at `usual`.
  bool offer(SizeAim aim, const SizeChoice& usual, const Taker& take) const;

 private:
  enum class Role : uint8_t { batch, channels, inner, last };
  struct Wish;  // a size for each role, before the links are applied

  // Symbols with one label, which start out equal.
  struct Group {
    Shape symbols;
    Role role = Role::batch;
    int64_t place = 0;  // among the groups of its role that should differ from it
    bool is_cache = false;
  };

  static Role role_of(const Type& type, int axis);
  int64_t size_of(const Bindings& sizes, Role role) const;
  Bindings bound(const Wish& wish) const;
  Bindings solved(const Wish& wish) const;
  std::vector<Wish> wishes_for(SizeAim aim, const SizeChoice& usual) const;

  const Graph& graph_;
  SizeLinks links_;
  std::vector<Group> groups_;
};

// The first of the usual choices, if there is any.
std::optional<Bindings> usual_sizes(const Graph& graph);

Type substituted(const Type& type, const Bindings& bindings);

}  // namespace opfit

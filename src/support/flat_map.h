#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <variant>
#include <vector>

namespace opfit {

// A hash map for tables with an entry for each node or value of a graph, where std::unordered_map spends most of its
// time on allocations and cache misses. Entries cannot be removed, and adding one invalidates references to the others.
template <class Key, class T, class Hash = std::hash<Key>>
class FlatMap {
 public:
  // The entry's value, and whether it is new.
  template <class... Args>
  std::pair<T&, bool> try_emplace(const Key& key, Args&&... arguments) {
    if (2 * entries_.size() >= slots_.size()) grow();
    const uint32_t hash = hash_of(key);
    Slot& slot = slots_[place_of(key, hash)];
    const bool is_new = slot.entry == kFree;
    if (is_new) {
      entries_.emplace_back(key, T(std::forward<Args>(arguments)...));
      slot = {hash, static_cast<uint32_t>(entries_.size() - 1)};
    }
    return {entries_[slot.entry].second, is_new};
  }
  T& operator[](const Key& key) { return try_emplace(key).first; }

  const T* find(const Key& key) const {  // null if there is none
    const uint32_t entry = slots_.empty() ? kFree : slots_[place_of(key, hash_of(key))].entry;
    return entry == kFree ? nullptr : &entries_[entry].second;
  }
  const T& at(const Key& key) const { return entries_.at(slots_.at(place_of(key, hash_of(key))).entry).second; }
  bool contains(const Key& key) const { return find(key) != nullptr; }
  bool empty() const { return entries_.empty(); }

 private:
  static constexpr uint32_t kFree = UINT32_MAX;
  struct Slot {
    uint32_t hash = 0;
    uint32_t entry = kFree;
  };

  // Multiplying spreads the bits of addresses and small numbers, which are their own hashes.
  static uint32_t hash_of(const Key& key) { return (uint64_t{Hash()(key)} * 0x9E3779B97F4A7C15U) >> 32; }

  // The key's slot, or the free one that it would get.
  size_t place_of(const Key& key, uint32_t hash) const {
    if (slots_.empty()) return 0;
    for (size_t place = hash;; ++place) {
      place &= slots_.size() - 1;
      const Slot& slot = slots_[place];
      if (slot.entry == kFree || (slot.hash == hash && entries_[slot.entry].first == key)) return place;
    }
  }

  void grow() {
    constexpr size_t kFewestSlots = 16;
    const size_t count = slots_.empty() ? kFewestSlots : 2 * slots_.size();
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(count))) {
      if (slot.entry == kFree) continue;
      size_t place = slot.hash & (count - 1);
      while (slots_[place].entry != kFree) place = (place + 1) & (count - 1);
      slots_[place] = slot;
    }
    entries_.reserve(count / 2);
  }

  std::vector<Slot> slots_;  // a power of two, at most half in use
  std::vector<std::pair<Key, T>> entries_;
};

template <class Key, class Hash = std::hash<Key>>
class FlatSet {
 public:
  bool insert(const Key& key) { return keys_.try_emplace(key).second; }  // false if it was there
  bool contains(const Key& key) const { return keys_.contains(key); }

 private:
  FlatMap<Key, std::monostate, Hash> keys_;
};

}  // namespace opfit

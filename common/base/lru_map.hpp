// A map of bounded size, which forgets the entry that was used longest ago.
#pragma once

#include <list>
#include <map>

namespace ferry {

template <typename Key, typename Value>
class LruMap {
 public:
  using Entries = std::list<std::pair<Key, Value>>;

  explicit LruMap(size_t capacity) : capacity_(capacity) {}
  LruMap(LruMap&&) = default;

  /// Null if there is none. Looking is not a use.
  const Value* find(const Key& key) const {
    const auto found = places_.find(key);
    return found == places_.end() ? nullptr : &found->second->second;
  }

  /// Adds the entry if there is none.
  Value& use(const Key& key) {
    const auto [place, is_new] = places_.try_emplace(key);
    if (is_new) place->second = entries_.emplace(entries_.begin(), key, Value());
    entries_.splice(entries_.begin(), entries_, place->second);
    if (entries_.size() > capacity_) erase(entries_.back().first);
    return entries_.front().second;
  }

  void erase(const Key& key) {
    if (const auto place = places_.extract(key)) entries_.erase(place.mapped());
  }

  const Entries& latest_first() const { return entries_; }

 private:
  size_t capacity_;
  Entries entries_;
  std::map<Key, typename Entries::iterator> places_;
};

}  // namespace ferry

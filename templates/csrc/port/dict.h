// torch's dictionary: it keeps the order of insertion, and its copies share their entries.
#pragma once

#include <list>

#include "port/core.h"

namespace port {

template <class Key, class Value>
class Dict {
 public:
  struct Entry : std::pair<Key, Value> {
    using std::pair<Key, Value>::pair;
    const Key& key() const { return this->first; }
    const Value& value() const { return this->second; }
  };
  using key_type = Key;
  using mapped_type = Value;
  using iterator = typename std::list<Entry>::iterator;

  iterator begin() const { return state_->entries.begin(); }
  iterator end() const { return state_->entries.end(); }
  size_t size() const { return state_->entries.size(); }
  bool empty() const { return size() == 0; }
  bool contains(const Key& key) const { return state_->places.count(key); }
  iterator find(const Key& key) const { return contains(key) ? state_->places.at(key) : end(); }
  Value at(const Key& key) const { return state_->places.at(key)->second; }

  std::pair<iterator, bool> insert(Key key, Value value) const {
    const auto [place, is_new] = state_->places.try_emplace(key);
    if (is_new) place->second = state_->entries.emplace(end(), std::move(key), std::move(value));
    return {place->second, is_new};
  }
  std::pair<iterator, bool> insert_or_assign(Key key, Value value) const {
    const auto result = insert(std::move(key), value);
    result.first->second = std::move(value);
    return result;
  }

 private:
  struct State {
    std::list<Entry> entries;
    std::map<Key, iterator> places;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace port

// The routes whose kernels are loaded, in a table that only grows, so that a launch can read it without a lock.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include <llvm/ADT/Hashing.h>
#include <llvm/ADT/SmallVector.h>

#include "runtime/loaded_route.h"

namespace tenon::api {

// All that decides which compiled kernels a request launches.
struct RouteKey {
  const Candidate* candidate = nullptr;
  bool isBatched = false;
  llvm::SmallVector<int64_t, 32> specialized = {};  // and then the steps whose grids are long

  bool operator==(const RouteKey&) const = default;
  struct Hash {
    size_t operator()(const RouteKey& key) const {
      return llvm::hash_combine(key.candidate, llvm::hash_combine_range(key.specialized));
    }
  };
};

class ReadyRoutes {
 public:
  // Null if it is not there.
  const LoadedRoute* find(const RouteKey& key) const {
    for (const Node* node = buckets_[bucketOf(key)]; node != nullptr; node = node->next) {
      if (node->key == key) return &node->route;
    }
    return nullptr;
  }

  // Gives the earlier one if there is one.
  const LoadedRoute& add(const RouteKey& key, LoadedRoute route) {
    const std::scoped_lock lock(mutex_);
    if (const LoadedRoute* earlier = find(key)) return *earlier;
    std::atomic<const Node*>& bucket = buckets_[bucketOf(key)];
    bucket = &nodes_.emplace_back(Node{key, std::move(route), bucket});
    return nodes_.back().route;
  }

 private:
  static constexpr size_t kBuckets = 256;
  struct Node {
    RouteKey key;
    LoadedRoute route;
    const Node* next;
  };

  static size_t bucketOf(const RouteKey& key) { return RouteKey::Hash()(key) % kBuckets; }

  std::array<std::atomic<const Node*>, kBuckets> buckets_{};
  std::mutex mutex_;
  std::deque<Node> nodes_;
};

}  // namespace tenon::api

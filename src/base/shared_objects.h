// Objects that are made once for each key, and live while anyone holds them.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace tensorpass {

// Thread-safe. Making one object delays only those who ask for the same.
class SharedObjects {
 public:
  // A key must always be asked for with the same T.
  template <typename T, typename Make>
  std::shared_ptr<const T> get(const std::string& key, const Make& make) const {
    const std::shared_ptr<Slot> slot = slot_for(key);
    const std::scoped_lock lock(slot->mutex);
    auto object = std::static_pointer_cast<const T>(slot->object.lock());
    if (!object) slot->object = object = std::shared_ptr<const T>(new T(make()));  // T need not be movable
    return object;
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::weak_ptr<const void> object;

    bool is_vacant() {
      const std::scoped_lock lock(mutex);
      return object.expired();
    }
  };

  std::shared_ptr<Slot> slot_for(const std::string& key) const {
    const std::scoped_lock lock(mutex_);
    std::erase_if(slots_, [](const auto& slot) { return slot.second.use_count() == 1 && slot.second->is_vacant(); });
    std::shared_ptr<Slot>& slot = slots_[key];
    if (!slot) slot = std::make_shared<Slot>();
    return slot;
  }

  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<Slot>> slots_;
};

}  // namespace tensorpass

// Decides which call into a driver, or which allocation, fails; and counts what the library holds.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace faults {

// The name under which allocations from the heap fail.
inline constexpr const char* kHeap = "operator new";

struct Fault {
  std::string_view prefix = "(none)";  // of the functions that it counts
  int result = 0;                      // that a failed call gives
  int64_t skipped = 0;                 // calls that succeed first
  bool lasting = false;                // every later call fails too
  bool (*applies)(std::string_view function) = nullptr;
};

// Replaces the fault, and starts counting again.
void inject(const Fault& fault);
// The function that failed first, or else empty.
std::string_view struck_function();
int64_t counted_calls();

// Made through a driver, or allocated inside an InsideLibrary, and not yet given back.
int64_t live_objects();
size_t live_allocations();

// While it lives, this thread's allocations are the library's, or are not.
class InsideLibrary {
 public:
  explicit InsideLibrary(bool inside = true);
  InsideLibrary(const InsideLibrary&) = delete;
  InsideLibrary& operator=(const InsideLibrary&) = delete;
  ~InsideLibrary();

 private:
  bool before_;
};

// The result with which this call is to fail, or 0.
int strike(const char* function);
void note_success(std::string_view function);

// A function that calls `next` unless it is to fail; null if `next` is. Give each function a lambda of its own as
// `tag`.
template <typename Tag, typename Result, typename... Arguments>
auto intercept(Tag /*tag*/, const char* name, Result (*next)(Arguments...)) -> Result (*)(Arguments...) {
  static const char* const function = name;
  static std::atomic<decltype(next)> target;
  if (next == nullptr) return nullptr;
  target = next;
  return [](Arguments... arguments) -> Result {
    const InsideLibrary outside(false);
    if constexpr (std::is_enum_v<Result>) {
      // A wait is seen out first, since the work that a real fault would end is still running.
      const std::string_view text = function;
      const bool waits = text.starts_with("vkWait") || text.ends_with("Synchronize");
      const Result waited = waits ? target.load()(arguments...) : Result{};
      if (const int failure = strike(function)) return static_cast<Result>(failure);
      const Result result = waits ? waited : target.load()(arguments...);
      if (result == Result{}) note_success(function);
      return result;
    } else {
      note_success(function);
      return target.load()(arguments...);
    }
  };
}

}  // namespace faults

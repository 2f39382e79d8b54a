// The fault, the counts, and the process's operator new.
#include "faults/injector.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <new>
#include <unordered_set>
#include <utility>

namespace faults {
namespace {

std::mutex fault_mutex;
Fault planned;
int64_t calls = 0;
const char* first_struck = "";
std::atomic<int64_t> objects = 0;

thread_local bool inside_library = false;
thread_local bool changing = false;
std::mutex heap_mutex;
std::unordered_set<void*>* allocations = nullptr;  // never freed: operator delete is called until the very end

bool has_any(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string_view::npos; });
}

bool gives_back(std::string_view name) { return has_any(name, {"Destroy", "Free", "Unload", "CtxRelease"}); }

bool makes(std::string_view name) {
  return has_any(name, {"Create", "Import", "MemAlloc", "AllocateMemory", "ModuleLoad", "GetMappedBuffer",
                        "Instantiate", "CtxRetain"});
}

// The set's own memory comes through the same operators, which must then leave it alone.
template <typename Change>
void change_allocations(Change change) {
  if (std::exchange(changing, true)) return;
  const InsideLibrary outside(false);
  const std::scoped_lock lock(heap_mutex);
  if (allocations == nullptr) allocations = new std::unordered_set<void*>;
  change();
  changing = false;
}

void* allocate(size_t bytes) {
  if (inside_library && strike(kHeap) != 0) throw std::bad_alloc();
  void* memory = std::malloc(std::max<size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  if (!inside_library) return memory;
  change_allocations([&] { allocations->insert(memory); });
  return memory;
}

void release(void* memory) {
  change_allocations([&] { allocations->erase(memory); });
  std::free(memory);
}

}  // namespace

void inject(const Fault& fault) {
  const std::scoped_lock lock(fault_mutex);
  planned = fault;
  calls = 0;
  first_struck = "";
}

std::string_view struck_function() {
  const std::scoped_lock lock(fault_mutex);
  return first_struck;
}

int64_t counted_calls() {
  const std::scoped_lock lock(fault_mutex);
  return calls;
}

int64_t live_objects() { return objects; }

size_t live_allocations() {
  const std::scoped_lock lock(heap_mutex);
  return allocations != nullptr ? allocations->size() : 0;
}

InsideLibrary::InsideLibrary(bool inside) : before_(std::exchange(inside_library, inside)) {}

InsideLibrary::~InsideLibrary() { inside_library = before_; }

int strike(const char* function) {
  const std::string_view name = function;
  const std::scoped_lock lock(fault_mutex);
  if (!name.starts_with(planned.prefix) || (planned.applies != nullptr && !planned.applies(name))) return 0;
  if (gives_back(name) || has_any(name, {"cuCtxP", "GetErrorString"})) return 0;  // these have no way to fail
  const int64_t index = calls++;
  if (index == planned.skipped) first_struck = function;
  return index == planned.skipped || (planned.lasting && index > planned.skipped) ? planned.result : 0;
}

void note_success(std::string_view function) {
  if (gives_back(function)) --objects;
  if (makes(function)) ++objects;
}

}  // namespace faults

void* operator new(size_t bytes) { return faults::allocate(bytes); }
void operator delete(void* memory) noexcept { faults::release(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { faults::release(memory); }

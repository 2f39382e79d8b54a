// The kernel cache's folder: its bound, its keys, and several users at once.
#include <chrono>
#include <future>

#include "backends/platform.h"
#include "base/file.h"
#include "contract/support/fixture.h"
#include "files/scratch.h"

namespace {

using namespace tensorpass;
namespace fs = std::filesystem;

const LogSink kNoWarnings = [](LogLevel level, const std::string& text) {
  EXPECT_NE(level, LogLevel::Warning) << text;
};

std::string entry(int number) { return digest({std::to_string(number)}) + ".spv"; }

TEST(CacheFolder, DropsTheLeastRecentlyUsedAndNothingOfAnothers) {
  const Scratch scratch;
  const ScopedVariable limit("TENSORPASS_CACHE_LIMIT_MB", "1");
  const Cache cache(folder_storage(scratch / "cache", kNoWarnings), kNoWarnings);
  const std::string bytes(50'000, 'x');
  make_directories(cache.place());
  write_file_atomically(cache.place() + "notes.txt", "mine");
  for (int number = 0; number < 60; ++number) {
    cache.store(entry(number), bytes);
    fs::last_write_time(native_path(cache.place() + entry(number)),
                        fs::file_time_type::clock::now() - std::chrono::minutes(100 - number));
    ASSERT_EQ(cache.load(entry(0)), bytes);
    uintmax_t total = 0;
    for (const auto& file : fs::directory_iterator(native_path(cache.place()))) total += file.file_size();
    ASSERT_LE(total, 1'000'000U);
  }
  EXPECT_FALSE(cache.load(entry(1)));
  EXPECT_TRUE(cache.load(entry(50)));
  EXPECT_EQ(read_file(cache.place() + "notes.txt"), "mine");
}

// They share nothing but the folder, as processes would.
TEST(CacheFolder, GivesWholeEntriesToUsersWhoWriteAndTrimAtOnce) {
  const Scratch scratch;
  const ScopedVariable limit("TENSORPASS_CACHE_LIMIT_MB", "1");
  const auto use = [&] {
    const Cache cache(folder_storage(scratch / "cache", kNoWarnings), kNoWarnings);
    int hits = 0;
    for (int step = 0; step < 150; ++step) {
      const int number = step % 2 == 0 ? 0 : step % 31;
      const std::string bytes(60'000, static_cast<char>(number));
      const std::optional<std::string> loaded = cache.load(entry(number));
      EXPECT_TRUE(!loaded || *loaded == bytes);
      hits += loaded ? 1 : 0;
      cache.store(entry(number), bytes);
    }
    return hits;
  };
  std::vector<std::future<int>> users;
  for (int user = 0; user < 4; ++user) users.push_back(std::async(std::launch::async, use));
  for (std::future<int>& user : users) EXPECT_GT(user.get(), 0);
}

TEST(CacheKeys, NameTheArchitectureAndNvrtcsVersion) {
  const Scratch scratch;
  const Kernel kernel{.language = Language::Cuda, .name = "k", .source = R"(extern "C" __global__ void k() {})"};
  const auto compile = [&](int compute_capability) {
    const Platform platform(std::nullopt, folder_storage(scratch / "cache", kNoWarnings), kNoWarnings);
    return platform.compile({&kernel, 1}, {.language = Language::Cuda, .compute_capability = compute_capability});
  };
  const std::vector<std::string> cubins = compile(86);
  const Cache cache(folder_storage(scratch / "cache", kNoWarnings), kNoWarnings);
  const std::string last_compiler = digest({"the last NVRTC"}) + ".compiler";
  EXPECT_NE(cache.load(last_compiler).value_or("").find(std::to_string(Nvrtc().version())), std::string::npos);

  const ScopedVariable missing("TENSORPASS_NVRTC_LIBRARY", "no-such-library");
  EXPECT_EQ(compile(86), cubins);
  EXPECT_THROW(compile(89), Error);
  cache.store(last_compiler, "another version");
  EXPECT_THROW(compile(86), Error);
}

}  // namespace

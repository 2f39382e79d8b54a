// The tensorpass program: lists the commands, runs one, and turns its failure into an exit status.
#include <fmt/format.h>
#include <tensorpass/tensorpass.h>

#include "apps/command_line.h"
#include "base/error.h"
#include "kit/files/error.h"
#include "kit/files/interrupt.h"

namespace app {

// In the order of the help. NAME_command.cpp defines add_NAME_command, which nothing else needs to see.
static void add_commands(CommandLine& program) {
#define ADD_COMMAND(name)                  \
  void add_##name##_command(CommandLine&); \
  add_##name##_command(program)

  ADD_COMMAND(run);
  ADD_COMMAND(render);
  ADD_COMMAND(view);
  ADD_COMMAND(bench);
  ADD_COMMAND(inspect);
  ADD_COMMAND(compile);
  ADD_COMMAND(compare);
  ADD_COMMAND(check);
  ADD_COMMAND(capture);
  ADD_COMMAND(fit);
  ADD_COMMAND(composite);
  ADD_COMMAND(bake);
  ADD_COMMAND(simplify);
  ADD_COMMAND(doctor);

#undef ADD_COMMAND
}

namespace {

int report(const char* message, int status) {
  fmt::print(stderr, "error: {}\n", message);
  return status;
}

int exit_status(tensorpass::ErrorCode code) {
  using enum tensorpass::ErrorCode;
  return code == InvalidArgument || code == InvalidInput || code == Unsupported ? kBadInput : kFailed;
}

int run_program(int argc, char** argv) {
  CommandLine program("tensorpass", "Runs an ONNX network as a pass inside a Vulkan frame.", tp_version());
  add_commands(program);
  kit::remove_pending_files_on_interrupt();
  const int status = program.execute(argc, argv);
  return std::fflush(stdout) == 0 ? status : report("the results could not be written to stdout", kFailed);
}

}  // namespace
}  // namespace app

int main(int argc, char** argv) {
  try {
    return app::run_program(argc, argv);
  } catch (const app::FaultFound&) {
    return app::kFailed;
  } catch (const tensorpass::Error& error) {
    return app::report(error.what(), app::exit_status(error.code()));
  } catch (const kit::InputError& error) {
    return app::report(error.what(), app::kBadInput);
  } catch (const std::bad_alloc&) {
    return app::report("out of memory\n  try a smaller size", app::kFailed);
  } catch (const std::exception& error) {
    return app::report(error.what(), app::kFailed);
  }
}

#include "fabricprobe/base/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace fabricprobe {

// posix_spawn, not fork: a forked child would share the pages that an RDMA adapter has pinned.
std::optional<ProcessResult> run_process(std::vector<std::string> arguments) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  std::array<int, 2> pipe{};
  if (pipe2(pipe.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, pipe[1], STDERR_FILENO);
  pid_t child = 0;
  const bool started =
      posix_spawnp(&child, arguments.at(0).c_str(), &actions, nullptr, argv.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(pipe[1]);

  ProcessResult result;
  std::array<char, 4096> block{};
  for (ssize_t bytes = 0; (bytes = TEMP_FAILURE_RETRY(read(pipe[0], block.data(), block.size()))) > 0;) {
    result.output.append(block.data(), bytes);
  }
  close(pipe[0]);
  if (!started) return std::nullopt;

  int status = 0;
  result.succeeded = TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
  return result;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets variables.
  return value == nullptr ? "" : value;
}

}  // namespace fabricprobe

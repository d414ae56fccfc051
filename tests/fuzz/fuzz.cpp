// One libFuzzer program for all parsers: `fuzz --target=NAME [libFuzzer's options]`. scripts/fuzz runs it.
#include <cstdint>

#include "fabricprobe/base/error.hpp"
#include "fuzz/targets.hpp"

namespace {

const fuzz::Target* chosen = nullptr;

}  // namespace

// libFuzzer leaves options that start with two dashes to the program.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  for (const fuzz::Target& target : fuzz::targets()) {
    for (const char* argument : std::span(*arguments, *count)) {
      if (argument == fmt::format("--target={}", target.name)) chosen = &target;
    }
  }
  if (chosen != nullptr) return 0;
  fmt::print(stderr, "--target= takes one of:\n");
  for (const fuzz::Target& target : fuzz::targets()) fmt::print(stderr, "  {}\n", target.name);
  std::_Exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static ScratchDir scratch;
  chosen->run({data, data + size}, scratch);
  return 0;
}

#include "offline/commands.hpp"

namespace fabricprobe::app {

Action compare_command(const Options& /*options*/) {
  return [](Console&, const std::string&) -> ExitStatus { throw InputError("not built yet"); };
}

}  // namespace fabricprobe::app

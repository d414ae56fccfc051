#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fabricprobe/base/cpu.hpp"
#include "fabricprobe/base/error.hpp"
#include "fabricprobe/base/source.hpp"
#include "fabricprobe/journal/run.hpp"

namespace fabricprobe {

/// What the sections of a ucc.conf ask about.
struct UccJob {
  Cpu cpu;
  int team_size = 1;
  int ppn = 1;
  int nodes = 1;
  std::optional<int> per_socket;  ///< Known only where ranks are bound, and the same number to each socket.
  std::string memory = "host";
  std::string prefix = "OMPI";  ///< What the program calls itself to UCC. Keys that start with it apply too.
};

struct UccSetting {
  std::string value;
  std::string origin;  ///< "ucc.conf:12".
};
using UccSettings = std::map<std::string, UccSetting>;

struct UccSection {
  std::string heading;
  std::optional<std::string> vendor;
  std::optional<std::string> model;
  std::map<std::string, std::pair<int, int>> ranges;  ///< Inclusive, by team_size, ppn, sock and nnodes.
  UccSettings settings;

  [[nodiscard]] bool matches(const UccJob& job) const;
};

struct UccConf {
  UccSettings top;
  std::vector<UccSection> sections;  ///< Those with the same heading are one.
};

/// Throws InputError for what would make UCC refuse the file, and remarks on what UCC would silently misread.
UccConf read_ucc_conf(const Source& source, const Notify& notify);

/// A ucc.conf with one section for each job shape in a journal, which picks at each size the fastest of the
/// measured algorithms that UCC also has. A winner holds from the size at which it first won. Throws
/// InputError if there is nothing to choose from.
std::string write_ucc_conf(const Runs& runs, const Notify& notify);

}  // namespace fabricprobe

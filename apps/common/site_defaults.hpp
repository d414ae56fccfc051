#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "common/manual.hpp"

// Where the values of options come from when the command line does not give them.
namespace fabricprobe::app {

struct SiteDefault {
  std::string key;  ///< As `site_key` spells it.
  std::string value;
  std::string place;             ///< "/etc/fabricprobe.conf:3" or "FABRICPROBE_ROUTES".
  std::filesystem::path folder;  ///< Where a relative path starts. Empty for the working folder.

  /// The value as a shell would have passed it on the command line.
  [[nodiscard]] std::string resolved(const ValueHints& hints) const;
};

/// What a program can tell right from wrong by.
struct SiteKeys {
  std::set<std::string> shared;  ///< Those of the environment, and of a file before its first section.
  std::map<std::string, std::set<std::string>> sections;  ///< By the program's own commands.
};

/// By section, with "" for what comes before the first.
using SiteFile = std::map<std::string, std::vector<SiteDefault>>;

/// "host-rate", for that or --host-rate or HOST_RATE.
std::string site_key(std::string_view name);

/// The one that FABRICPROBE_CONFIG names, else the user's or the machine's. Empty for none.
std::string find_site_file();

/// Throws InputError.
SiteFile read_site_file(const std::string& path, const SiteKeys& keys);

std::vector<SiteDefault> read_site_environment(const SiteKeys& keys);

}  // namespace fabricprobe::app

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "fabricprobe/report/verdict.hpp"

namespace fabricprobe {

/// One page that needs no script, no network and no other file.
std::string render_report(const Results& results, const Verdict& verdict);

struct WrittenReport {
  std::filesystem::path file;
  Verdict verdict;
};

/// Reports on results folders or journal files together. `out` is a file or a folder, or empty for
/// report.html beside the one journal. Throws InputError and RunError.
WrittenReport write_report(const std::vector<std::string>& sources, const std::filesystem::path& out);

}  // namespace fabricprobe

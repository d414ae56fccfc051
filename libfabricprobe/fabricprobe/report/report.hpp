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

/// Reports on `journal`, which was read from `sources`. `out` is a file or a folder, or empty for a page in
/// or beside the one source. Throws InputError and RunError.
WrittenReport write_report(const std::vector<std::string>& sources, const std::vector<Record>& journal,
                           const ExplainOptions& options, const std::filesystem::path& out);

}  // namespace fabricprobe

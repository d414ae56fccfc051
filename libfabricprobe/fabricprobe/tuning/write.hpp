#pragma once

#include <string>
#include <vector>

#include "fabricprobe/error.hpp"
#include "fabricprobe/results/record.hpp"

namespace fabricprobe {

/// A ucc.conf with one section for each job shape in a journal, which picks at each size the fastest of the
/// measured algorithms that UCC also has. A winner holds from the size at which it first won. Throws
/// InputError if there is nothing to choose from.
std::string write_ucc_conf(const std::vector<Record>& journal, const Notify& notify);

}  // namespace fabricprobe

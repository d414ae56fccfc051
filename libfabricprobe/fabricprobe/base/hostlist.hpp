#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace fabricprobe {

/// The most names in one hostlist or hostfile, and the most hosts in a fabric.
inline constexpr std::size_t max_hosts = 262'144;

/// Expands a Slurm hostlist such as `c[001-003,9],rack[1-2]-u[4-5]`, keeping order and repeats. Throws
/// InputError, before expanding anything if the list is too long.
std::vector<std::string> expand_hostlist(std::string_view hostlist);

/// A hostlist that expands to exactly these names, in this order.
std::string fold_hostlist(const std::vector<std::string>& names);

/// What two spellings of one host share: the name in lower case, without its domain.
std::string host_key(std::string_view name);

/// Sorted and folded, or where that is long, the first few.
std::string brief_hostlist(std::vector<std::string> hosts);

}  // namespace fabricprobe

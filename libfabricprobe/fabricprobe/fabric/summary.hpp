#pragma once

#include <string>
#include <vector>

#include "fabricprobe/network/network.hpp"
#include "fabricprobe/results/record.hpp"

namespace fabricprobe {

/// The `fabric` record. If `only` names hosts, the leaves list just those.
Record fabric_record(const Network& network, const std::vector<HostId>& only = {});

/// The same, for people.
std::string describe_fabric(const Record& fabric);

}  // namespace fabricprobe

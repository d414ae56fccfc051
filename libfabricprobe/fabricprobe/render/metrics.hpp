#pragma once

#include <string>
#include <vector>

#include "fabricprobe/history/trend.hpp"

namespace fabricprobe {

/// `name=value`, for a label that all series get. Throws InputError.
NamePair parse_metric_label(const std::string& text);

/// The last run of each routine and what stands against any part, in Prometheus' text format.
std::string render_metrics(const History& history, const Timeline& timeline,
                           const std::vector<NamePair>& labels);

}  // namespace fabricprobe

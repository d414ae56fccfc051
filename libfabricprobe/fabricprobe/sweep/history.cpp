#include "fabricprobe/sweep/history.hpp"

#include "fabricprobe/results/point.hpp"

namespace fabricprobe {

History::History(const std::vector<Record>& records) {
  try {
    for (const Record& record : records) add(record);
  } catch (const Record::exception& error) {
    throw InputError("cannot resume: a record of the journal is damaged: {}", reason_of(error));
  }
}

void History::add(const Record& record) {
  if (is_kind(record, "point")) {
    points_[to_point(record).label()].point = &record;
  } else if (is_kind(record, "visit")) {
    points_[record.at("point")].visits.push_back(&record);
  } else if (is_kind(record, "finding") && record.at("cause") == "hang") {
    ++points_[record.value("point", "")].hangs;
  } else if (is_kind(record, "placement")) {
    placements_[{record.at("order"), record.at("nodes")}] =
        record.at("hosts").get<std::vector<std::string>>();
  } else if (is_kind(record, "rates") && record.contains("calibration")) {
    calibration_ = {record["calibration"].at("node_gbs"), record["calibration"].at("latency_us")};
  }
}

std::vector<std::string> History::placement(std::string_view order, int nodes) const {
  const auto found = placements_.find({std::string(order), nodes});
  return found == placements_.end() ? std::vector<std::string>() : found->second;
}

const History::Past& History::of(const std::string& label) const {
  static const Past nothing;
  const auto found = points_.find(label);
  return found == points_.end() ? nothing : found->second;
}

}  // namespace fabricprobe

#pragma once

#include <string>
#include <vector>

#include "fabricprobe/journal/journal.hpp"
#include "fabricprobe/journal/json.hpp"

// Tests look at records as a user's script would.

using fabricprobe::Json;
using Records = std::vector<Json>;

inline Json json(const std::string& text) {
  return Json::parse(text);
}
inline Json json(const fabricprobe::Record& record) {
  return json(record.json());
}
inline Json json_of(const fabricprobe::Entry& entry) {
  return json(to_record(entry));
}

inline Records records_of(const fabricprobe::Runs& runs) {
  Records records;
  for (const fabricprobe::Run& run : runs) {
    for (const fabricprobe::Entry& entry : run.entries()) records.push_back(json_of(entry));
  }
  return records;
}

inline std::string lines_of(const Records& records) {
  std::string text;
  for (const Json& record : records) text += fabricprobe::dump(record) + "\n";
  return text;
}

inline fabricprobe::Runs runs_of(const Records& journal) {
  return fabricprobe::parse_journals({{"journal", lines_of(journal)}});
}

#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "coll/names.hpp"
#include "fabricprobe/base/process.hpp"
#include "fabricprobe/base/source.hpp"
#include "fabricprobe/base/strings.hpp"
#include "fabricprobe/topology/load.hpp"
#include "support/corpus.hpp"

inline void ignore(const std::string& /*remark*/) {}

inline fabricprobe::Network network_of(const std::string& topology, const std::string& routes = "",
                                       const fabricprobe::Rates& rates = {}) {
  return fabricprobe::load_network({.topology = topology, .routes = routes, .rates = rates}, ignore);
}

/// The fabric of the QDR study, with its two stated rates.
inline fabricprobe::Network study_network() {
  return network_of(data("qdr180/ibnetdiscover.txt"), data("qdr180/dump_fts.txt"),
                    {.host_gbs = 3.15, .link_gbs = 3.9});
}

/// The rows of a tab-separated file, by the names in its first line.
inline std::vector<std::map<std::string, std::string>> read_tsv(const std::string& path) {
  std::vector<std::map<std::string, std::string>> rows;
  std::vector<std::string_view> names;
  const fabricprobe::Source source = fabricprobe::read_source(path);
  for (const std::string_view line : fabricprobe::split(source.text, "\n")) {
    if (line.starts_with('#')) continue;
    const auto cells = fabricprobe::split(line, "\t");
    if (names.empty()) {
      names = cells;
      continue;
    }
    auto& row = rows.emplace_back();
    for (std::size_t i = 0; i < std::min(names.size(), cells.size()); ++i)
      row[std::string(names[i])] = cells[i];
  }
  return rows;
}

/// The message of the error that `call` throws, which must be an `Error`.
template <typename Error = fabricprobe::InputError, typename Call>
std::string message_of(const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  EXPECT_NE(text.find(from), std::string::npos) << from;
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

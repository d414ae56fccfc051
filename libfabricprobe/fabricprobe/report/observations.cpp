#include <algorithm>

#include "coll/names.hpp"
#include "fabricprobe/report/sections.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

Html entry(const char* label, const std::string& text) {
  return text.empty() ? Html{} : html("<dt>{}</dt><dd>{}</dd>", label, text);
}

Html describe(const Observation& seen) {
  Html entries = entry("Observed", seen.observed);
  entries += entry("Inferred", seen.inferred);
  entries += entry("Next", seen.next);
  if (!seen.command.empty()) entries += html("<dt></dt><dd><pre>{}</pre></dd>", printable(seen.command));
  return html("<div class='seen {}'><b>{}</b><dl>{}</dl></div>\n", coll::name(seen.level),
              topic_in_words(seen.topic), entries);
}

}  // namespace

Html observation_listing(const Results& results) {
  constexpr std::size_t most_open = 3;
  Html listing;
  const std::vector<Observation>& all = results.observations;
  std::size_t subjects = 0;
  for (auto begin = all.begin(), end = begin; begin != all.end(); begin = end) {
    Html own;
    for (; end != all.end() && end->subject == begin->subject; ++end) own += describe(*end);
    const bool open =
        ++subjects <= most_open || std::ranges::count(begin, end, Level::fault, &Observation::level) > 0;
    listing += open ? html("<h3>On {}</h3>\n{}", begin->subject, own) : folded("On " + begin->subject, own);
  }
  return listing;
}

}  // namespace fabricprobe

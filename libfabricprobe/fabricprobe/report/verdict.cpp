#include "fabricprobe/report/verdict.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "fabricprobe/hosts/hostlist.hpp"
#include "fabricprobe/report/suspects.hpp"
#include "fabricprobe/text/quantities.hpp"
#include "fabricprobe/text/strings.hpp"

namespace fabricprobe {
namespace {

std::string culprits_of(const Finding& finding) {
  const std::string adapter = text_at(finding.details, "adapter");
  std::vector<std::string> names;
  if (!finding.hosts.empty())
    names.push_back(brief_hostlist(finding.hosts) + (adapter.empty() ? "" : "/" + adapter));
  if (!finding.links.empty()) names.push_back(listed(finding.links, 4));
  return listed(names);
}

/// Each cause with all its culprits, so that the headline names them even where the findings are many.
std::string headline_of(const std::vector<Finding>& faults) {
  std::vector<Finding> causes;
  for (const Finding& fault : faults) {
    const auto same = std::ranges::find(causes, fault.cause, &Finding::cause);
    if (same == causes.end()) {
      causes.push_back(fault);
      continue;
    }
    same->details = Record::object();
    std::ranges::copy(fault.hosts, std::back_inserter(same->hosts));
    for (const std::string& link : fault.links) {
      if (std::ranges::count(same->links, link) == 0) same->links.push_back(link);
    }
  }
  std::string headline;
  for (const Finding& cause : causes) {
    const std::string culprits = culprits_of(cause);
    headline += (headline.empty() ? "" : ". ") + topic_in_words(cause.cause) +
                (culprits.empty() ? "" : ": " + culprits);
  }
  return headline;
}

/// Gathers remarks. The first to be added sets the level and the headline.
class Judge {
 public:
  explicit Judge(const Results& results) : results_(results) {}

  Verdict judge() {
    faults();
    suspects();
    slow_points();
    unfinished_runs();
    collisions();
    warnings();
    isolations();
    figures();
    for (const Finding& oddity : results_.oddities) remark_on(oddity);
    return std::move(verdict_);
  }

 private:
  using Level = Verdict::Level;

  void lead(Level level, const std::string& headline) {
    if (!verdict_.headline.empty()) return;
    verdict_.level = level;
    verdict_.headline = headline;
  }

  void remark_on(const Finding& finding) {
    verdict_.remarks.push_back({headline_of({finding}), finding.evidence, finding.advice});
  }

  void faults() {
    if (!results_.faults.empty()) lead(Level::fault, headline_of(results_.faults));
    for (const Finding& fault : results_.faults) {
      remark_on(fault);
      for (const std::string& host : fault.hosts)
        verdict_.hosts.emplace(host_key(host), text_at(fault.details, "adapter"));
      verdict_.links.insert(fault.links.begin(), fault.links.end());
    }
  }

  void suspects() {
    const auto suspicion = find_suspects(results_);
    if (!suspicion) return;
    std::vector<std::string> ports;
    for (const auto& ends : suspicion->cables) ports.push_back(*ends.begin());
    const bool cable = !ports.empty();
    const std::string named =
        cable ? fmt::format("the cable on {}", fmt::join(ports, " or ")) : brief_hostlist(suspicion->hosts);
    lead(Level::warning,
         fmt::format("Slower than it should be: suspect {}{}", named, cable ? "" : ", or a link on the way"));
    verdict_.remarks.push_back(
        {"Suspect: " + named, suspicion->reason, "This is an inference, which fabric-isolate can confirm."});
    if (!results_.faults.empty()) return;  // The pictures would show it as accused.
    for (const std::string& host : suspicion->hosts) verdict_.hosts.emplace(host_key(host), "");
    for (const auto& ends : suspicion->cables) verdict_.links.insert(ends.begin(), ends.end());
  }

  void slow_points() {
    std::vector<const Point*> slow;
    for (const Point& point : results_.points) {
      if (point.verdict == "slower-than-predicted" && point.time_us > 0 && point.predicted_us > 0)
        slow.push_back(&point);
    }
    if (slow.empty()) return;
    // The model knows nothing of the software's cost per message, so the largest size is the best witness.
    const Point& worst = *std::ranges::max(
        slow, {}, [](const Point* p) { return std::pair(p->size, *p->time_us / *p->predicted_us); });
    lead(Level::warning, fmt::format("Slower than predicted in {} of {}", slow.size(),
                                     counted(results_.points.size(), "point")));
    verdict_.remarks.push_back(
        {counted(slow.size(), "point") + " slower than predicted",
         fmt::format("{} took {} times as long as its routes and cables explain", worst.label(),
                     format_figure(*worst.time_us / *worst.predicted_us)),
         "Run fabric-isolate on the same hosts, and fabricprobe audit on the cables."});
  }

  void unfinished_runs() {
    for (const Run& run : results_.runs) {
      if (!run.unfinished() || (!run.opening().contains("config") && run.last("finding") != nullptr))
        continue;
      const bool sweep = !run.setting("orders").is_null();
      lead(Level::warning, "The run did not finish");
      verdict_.remarks.push_back({"Unfinished",
                                  sweep
                                      ? "the journal ends after " + counted(run.all("point").size(), "point")
                                      : "the journal ends before any result",
                                  sweep ? "The same command with --resume continues it." : "Run it again."});
    }
    if (results_.hangs_overcome > 0) {
      lead(Level::warning, "The run hung, and finished when it was resumed");
      for (const Record* finding : results_.all("finding")) {
        if (finding->at("cause") == "hang" && results_.faults.empty())
          verdict_.remarks.push_back(
              {"Hang in an earlier launch", text_at(*finding, "evidence"), text_at(*finding, "advice")});
      }
    }
  }

  void collisions() {
    std::set<std::string> orders;
    std::size_t count = 0;
    for (const Point& point : results_.points) {
      if (point.verdict != "collision") continue;
      orders.insert(point.order);
      ++count;
    }
    const Record* worst = nullptr;
    for (const Record* load : results_.all("load")) {
      if (concern_of(*load).first == 0 || (measured() && !orders.contains(load->at("order")))) continue;
      orders.insert(load->at("order"));
      if (worst == nullptr || concern_of(*load) > concern_of(*worst)) worst = load;
    }
    if (orders.empty()) return;
    const std::string which = orders.size() > 2 ? counted(orders.size(), "host order")
                                                : fmt::format("the {} order{}", fmt::join(orders, " and "),
                                                              orders.size() > 1 ? "s" : "");
    lead(Level::warning,
         (measured() ? "No fault found, but busy links slow " : "Predicted: busy links slow ") + which);
    std::string evidence =
        count > 0 ? counted(count, "point is", "points are") + " slow as the routes predict" : "";
    if (worst != nullptr) {
      const Record& links = worst->at("worst");
      evidence += fmt::format(
          "{}{} is predicted to take {} times as long as with nothing in the way{}",
          evidence.empty() ? "" : "; ", text_at(*worst, "point"), format_figure(worst->at("slowdown")),
          links.empty() ? "" : ", and its busiest link is " + text_at(links.at(0), "link"));
    }
    verdict_.remarks.push_back({"Collisions", evidence,
                                "Run fabricprobe collisions to see whether another order cures it, and "
                                "fabricprobe order for that hostfile."});
  }

  /// Each topic once. Where there is a prediction, that has judged the scaling already.
  void warnings() {
    const bool predicted =
        std::ranges::any_of(results_.points, [](const Point& p) { return p.time_us && p.predicted_us; });
    std::vector<std::string> topics;
    for (const Observation& seen : results_.observations) {
      const std::string topic = topic_in_words(seen.topic);
      if (seen.level != fabricprobe::Level::warning || std::ranges::count(topics, topic) > 0 ||
          seen.topic == "unfinished" ||
          (predicted && (seen.topic == "scaling" || seen.topic == "prediction")))
        continue;
      topics.push_back(topic);
      verdict_.remarks.push_back({topic, seen.observed, seen.next});
    }
    if (!topics.empty()) lead(Level::warning, "No fault found, but worth a look: " + listed(topics));
  }

  void isolations() {
    for (const Record* summary : results_.isolations()) {
      const std::string healthy = counted(summary->at("healthy").size(), "host is", "hosts are") + " healthy";
      lead(Level::fine, "No fault found: " + healthy);
      std::vector<std::string> rails;
      for (const auto& [rail, gbs] : rails_of(*summary))
        rails.push_back(fmt::format("{} {}", rail, format_figure(gbs)));
      verdict_.remarks.push_back(
          {healthy,
           fmt::format("the usual pair gets {} GB/s, with a spread of {:.0f}%, and a latency of {} us{}",
                       format_figure(summary->at("usual_gbs")), 100 * summary->at("noise").get<double>(),
                       format_figure(summary->at("usual_latency_us")),
                       rails.size() > 1 ? "; by rail it gets " + listed(rails, rails.size()) : "")});
    }
  }

  void figures() {
    const auto judged =
        std::ranges::count_if(results_.points, [](const Point& p) { return p.time_us && p.predicted_us; });
    if (judged > 0)
      lead(Level::fine,
           fmt::format("No fault found: {} as predicted", counted(judged, "point is", "points are")));

    std::map<std::string, const Point*> peaks;
    const auto rate = [&](const Point* p) { return (measured() ? p->busbw : p->predicted_gbs).value_or(0); };
    for (const Point& point : results_.points) {
      const Point*& peak = peaks.try_emplace(point.collective, &point).first->second;
      // More nodes come first, since one node's rate says nothing of the fabric.
      if (std::pair(point.nodes, rate(&point)) > std::pair(peak->nodes, rate(peak))) peak = &point;
    }
    for (const auto& [collective, peak] : peaks) {
      const std::string figure =
          fmt::format("{} {} {} GB/s{}", collective, measured() ? "peaks at" : "should reach",
                      format_figure(rate(peak)), measured() ? " of bus bandwidth" : " per node");
      lead(Level::unjudged, (measured() ? "No fault recorded: " : "Predicted: ") + figure);
      verdict_.remarks.push_back(
          {measured() ? "Peak" : "Best prediction", fmt::format("{} in {}", figure, peak->label()),
           measured() && judged == 0 && peak == peaks.rbegin()->second
               ? "There is no prediction to hold that against; the observations below do the arithmetic."
               : ""});
    }
    lead(Level::unjudged, "The journal holds no result");
  }

  [[nodiscard]] bool measured() const {
    return std::ranges::any_of(results_.points, [](const Point& point) { return point.time_us.has_value(); });
  }

  const Results& results_;
  Verdict verdict_;
};

}  // namespace

const char* Verdict::level_name() const {
  return std::array{"fault", "warning", "fine", "unjudged"}.at(static_cast<std::size_t>(level));
}

bool Verdict::accuses(const std::string& host, const std::string& adapter) const {
  return hosts.contains({host_key(host), ""}) || hosts.contains({host_key(host), adapter});
}

std::string topic_in_words(std::string topic) {
  if (const std::size_t at = topic.find("gpudirect"); at != std::string::npos) topic.replace(at, 4, "GPUD");
  std::ranges::replace(topic, '-', ' ');
  if (!topic.empty()) topic[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(topic[0])));
  return topic;
}

std::pair<int, double> concern_of(const Record& load) {
  constexpr double noticeable = 1.1;
  const double slowdown = number_at(load, "slowdown").value_or(1);
  if (slowdown <= noticeable) return {0, 0};
  return {load.at("order") == "worst-case" ? 1 : load.at("order") == "shuffled" ? 2 : 3, slowdown};
}

Verdict verdict_of(const Results& results) {
  return Judge(results).judge();
}

}  // namespace fabricprobe

#include "fabricprobe/import/import.hpp"

#include <algorithm>

#include "fabricprobe/base/hostfile.hpp"
#include "fabricprobe/base/quantities.hpp"
#include "fabricprobe/base/strings.hpp"

namespace fabricprobe::nccl {
namespace {

struct Remedy {
  std::string_view symptom;
  std::string_view advice;
};

/// Causes come before their consequences.
constexpr auto remedies = std::to_array<Remedy>({
    {"invalid device ordinal",
     "A host has fewer GPUs than its processes x -t x -g. With one process for each GPU, use -g 1 and let "
     "each see all the GPUs."},
    {"Duplicate GPU",
     "Two ranks took the same GPU. Start one process for each GPU with -g 1, and let each see all the GPUs."},
    {"out of memory",
     "The GPU has no room for three buffers of the largest size. Lower -e, and look for other processes on "
     "it."},
    {"/dev/shm", "Shared memory is short. Give the container more, as with --shm-size=1g."},
    {"ibv_reg_mr",
     "Memory could not be registered. Check that ulimit -l is unlimited where the ranks run, and that "
     "nvidia-peermem or DMA-BUF is available."},
    {"Got completion",
     "An RDMA transfer failed; error 12 means that the peer did not answer. At the start, suspect adapters "
     "that cannot reach each other (NCCL_IB_HCA, NCCL_IB_GID_INDEX); later, a link with errors, which "
     "fabricprobe audit finds."},
    {"onnect to",
     "The hosts cannot reach each other on the interface that NCCL chose. Name one in NCCL_SOCKET_IFNAME, "
     "and check the firewall."},
    {"remote process exited",
     "The host that reports a network error is often not the one at fault. Run it again with "
     "NCCL_DEBUG=WARN, which names the peer and the adapter."},
});

/// What the ranks said, for the end of the evidence.
std::string last_words(const Test& run) {
  std::string text;
  if (run.networks.size() > 1) {
    for (const auto& [network, host] : run.networks)
      text += fmt::format("; {} chose network {}", host, network);
  }
  if (!run.failures.empty()) text += "; " + run.failures.front().quote();
  if (!run.warnings.empty()) text += "; in NCCL's last warning " + run.warnings.back().quote();
  return text;
}

std::string advice_for_stop(const Test& run) {
  if (run.networks.size() > 1)
    return "Ranks on different networks cannot connect. Run ibv_devinfo on both hosts, and compare their "
           "plugins and NCCL_ variables.";
  for (const auto& [symptom, advice] : remedies) {
    const auto shows = [&part = symptom](const Complaint& complaint) {
      return contains(complaint.text, part);
    };
    if (std::ranges::any_of(run.failures, shows) || std::ranges::any_of(run.warnings, shows))
      return std::string(advice);
  }
  if (!run.failures.empty()) return "Run it again with NCCL_DEBUG=INFO: the first WARN line has the cause.";
  const std::string doubt = "It hung, was killed, or the log is cut. ";
  if (!run.table.rows().empty())
    return doubt +
           "Run the next size alone with NCCL_DEBUG=INFO: a stop that comes with larger messages suggests an "
           "MTU mismatch, or GPUDirect blocked by PCIe ACS.";
  if (run.ranks.empty())
    return doubt + "It did not get to list its ranks, so check the launcher and the GPU driver.";
  if (hosts_of(run.ranks).size() == 1)
    return doubt +
           "On one host, suspect PCIe ACS or the IOMMU: try NCCL_P2P_DISABLE=1, with NCCL_DEBUG=INFO.";
  return doubt +
         "Suspect an interface on which the hosts cannot reach each other (NCCL_SOCKET_IFNAME, NCCL_IB_HCA), "
         "and run it again with NCCL_DEBUG=INFO.";
}

std::optional<Finding> find_stop(const Test& run, const std::string& name) {
  const std::vector<Row>& rows = run.table.rows();
  Finding finding{.cause = rows.empty() ? Cause("no-rows") : Cause("stopped-early"),
                  .hosts = hosts_of(run.ranks),
                  .advice = advice_for_stop(run)};
  if (rows.empty()) {
    // NCCL's lines alone, as from NCCL_DEBUG_FILE, never had rows.
    if (!run.plan && !run.layout.known && run.wiring && run.failures.empty()) return std::nullopt;

    finding.evidence = fmt::format("{} has no row of results{}", name, last_words(run));
    if (run.average_busbw)
      finding.advice =
          "The test did finish, so the rows were cut from the log or are damaged. Import the original.";
    return finding;
  }
  const std::size_t last = rows.back().size;
  const SizeSteps plan = run.plan.value_or(SizeSteps());
  const double next = (static_cast<double>(last) * static_cast<double>(plan.step_factor)) +
                      static_cast<double>(plan.step_bytes);
  const bool early = next > static_cast<double>(last) && next <= static_cast<double>(plan.max_bytes);
  if (run.out_of_bounds || run.average_busbw || (!early && !run.ends_in_a_row && run.failures.empty()))
    return std::nullopt;

  finding.evidence =
      fmt::format("{} ends after the row of {}{}, with no footer{}", name, format_size(last),
                  early ? ", short of " + format_size(run.plan->max_bytes) : "", last_words(run));
  return finding;
}

std::optional<Finding> find_wrong_data(const Test& run, const std::string& name) {
  std::vector<std::string> sizes;
  double wrong = 0;
  for (const Row& row : run.table.rows()) {
    bool bad = false;
    for (const std::optional<Half>& half : row.halves) {
      if (!half) continue;
      wrong += half->wrong.value_or(0);
      // Old versions compare a deviation so that nan passes, and the footer says OK.
      bad = bad || half->wrong > 0 || half->deviation == Half::not_a_number ||
            (run.out_of_bounds != 0 && deviates(*half, row.type, static_cast<int>(run.ranks.size())));
    }
    if (bad) sizes.push_back(format_size(row.size));
  }
  if (sizes.empty() && run.out_of_bounds.value_or(0) == 0) return std::nullopt;
  std::string evidence = name + " computed wrong values";
  if (wrong > 0) evidence += fmt::format(", {:.0f} elements in all", wrong);
  if (!sizes.empty()) evidence += fmt::format(", in {} ({})", counted(sizes.size(), "row"), listed(sizes, 4));
  if (run.out_of_bounds > 0)
    evidence += fmt::format("; its footer counts {} out of bounds", *run.out_of_bounds);
  return Finding{.cause = "wrong-data",
                 .hosts = hosts_of(run.ranks),
                 .evidence = evidence,
                 .advice =
                     "Its bandwidths mean nothing until this is cured. Run each host alone, then try "
                     "NCCL_PROTO=Simple, NCCL_P2P_DISABLE=1 and NCCL_NET_GDR_LEVEL=LOC in turn: the one that "
                     "cures it names the path that corrupts."};
}

}  // namespace

std::string Complaint::quote() const {
  return fmt::format("{} reported \"{}\"", host.empty() ? "a rank" : host, printable(text));
}

bool deviates(const Half& half, const std::string& type, int ranks) {
  const bool narrow = type == "half" || type.starts_with("bf");
  const double allowed = narrow ? 1e-2 : type == "float" ? 1e-5 : 1e-12;
  return half.deviation > allowed * std::max(1, ranks - 1);
}

std::vector<Finding> findings_of(const Test& run, const std::string& name) {
  std::vector<Finding> findings;
  for (const auto& finding : {find_wrong_data(run, name), find_stop(run, name)}) {
    if (finding) findings.push_back(*finding);
  }
  return findings;
}

std::optional<Finding> find_separate_tests(const std::vector<Test>& runs, const std::string& log) {
  if (runs.size() < 2 || std::ranges::none_of(runs, &Test::simultaneous)) return std::nullopt;
  std::vector<std::string> hosts;
  std::size_t tests = 0;
  for (const Test& run : runs) {
    if (hosts_of(run.ranks).size() != 1) continue;
    hosts.push_back(run.ranks.begin()->second.host);
    ++tests;
  }
  if (tests < 2) return std::nullopt;
  return Finding{.cause = "separate-tests",
                 .hosts = distinct_hosts(hosts),
                 .evidence = fmt::format("{} holds {} tests of one launch, each with its own rank 0 and on "
                                         "one host, so nothing crossed the network",
                                         log, tests)};
}

}  // namespace fabricprobe::nccl

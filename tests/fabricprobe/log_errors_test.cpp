#include <gmock/gmock.h>

#include "fabricprobe/assess/assess.hpp"
#include "support/nccl_logs.hpp"

namespace {

using namespace fabricprobe;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string case_log(const std::string& name) {
  return read_source(data("cases/logs/" + name)).text;
}

Finding failure_in(const std::string& text) {
  return imported(text).at(0).all<Finding>().at(0);
}

std::string warning(const std::string& host, const std::string& text) {
  return fmt::format("\n{}:1:2 [0] transport/net.cc:9 NCCL WARN {}\n", host, text);
}

std::string completion(const std::string& host, int status) {
  return warning(
      host, fmt::format("NET/IB : Got completion from peer 192.0.2.2<4> with status={} opcode=0", status));
}

Json config_in(const std::string& text) {
  return records_in(text).at(0)["config"];
}

TEST(LogErrors, EachCompletionStatusHasItsOwnMeaning) {
  EXPECT_THAT(failure_in(case_log("error4-acs.log")).advice,
              AllOf(HasSubstr("ACS"), HasSubstr("NCCL_NET_GDR_LEVEL=0"), Not(HasSubstr("did not answer"))));
  for (const int status : {1, 2, 4, 5, 8, 9, 10, 11, 12, 13})
    EXPECT_THAT(failure_in(completion("a", status)).advice,
                testing::StartsWith(fmt::format("Status {} ", status)));
  EXPECT_THAT(failure_in(completion("a", 12)).advice, HasSubstr("MTU"));
  EXPECT_THAT(failure_in(completion("a", 21)).advice, HasSubstr("rare"));
}

TEST(LogErrors, AStatusIsReadInEverySpelling) {
  for (const char* spelling :
       {"with error 12, opcode 4", "from peer fe80::4%ib0<5> with error 12, opcode 0",
        "from peer 192.0.2.4<5> with status=IBV_WC_RETRY_EXC_ERR(12) opcode=IBV_WC_SEND(0)"})
    EXPECT_THAT(failure_in(warning("a", fmt::format("NET/IB : Got completion {}", spelling))).advice,
                HasSubstr("Status 12"));
}

TEST(LogErrors, TheFirstErrorIsTheCause) {
  EXPECT_THAT(failure_in(case_log("status12-then-flush.log")).evidence,
              AllOf(HasSubstr("status=12"), Not(HasSubstr("status=5"))));
  // Output of several hosts is not in the order of events, and a flood must not push the cause out.
  std::string log = warning("a", "NET/IB : Got async event : client reregistration");
  for (int host = 0; host < 100; ++host) {
    log += completion(fmt::format("n{}", host), 5) +
           warning("b", "socketProgress: Connection closed by remote peer c<1>");
  }
  const Finding found = failure_in(log + completion("c", 4) + completion("d", 12));
  EXPECT_THAT(found.evidence, testing::ContainsRegex("c reported .*status=4.*later d reported .*status=12"));
  EXPECT_THAT(found.advice, HasSubstr("Status 4"));
}

TEST(LogErrors, ARankThatRanOutOfMemoryIsNotBlamedOnTheNetwork) {
  const Finding found = failure_in(
      "[rank3]: torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB\n" + completion("a", 12));
  EXPECT_THAT(found.advice, HasSubstr("memory is full"));
}

TEST(LogErrors, AnUnknownWarningIsQuotedAndNotExplained) {
  const Finding found = failure_in(log_head({"a", "b"}) + warning("b", "Flux is low") +
                                   "a: Test NCCL failure common.cu:1 'internal error'\n");
  EXPECT_THAT(found.evidence, HasSubstr("b reported \"Flux is low\""));
  EXPECT_THAT(found.advice, HasSubstr("not one that fabricprobe knows"));
}

TEST(LogErrors, WarningsOfNcclAndLibfabricAreToldApart) {
  for (const auto& [message, advice] : std::initializer_list<std::pair<std::string, std::string>>{
           {"Call to ibv_modify_qp failed with error Network is unreachable", "NCCL_IB_GID_INDEX"},
           {"Call to ibv_create_cq failed with error Cannot allocate memory", "ulimit -l"},
           {"socketStartConnect: Connect to 192.0.2.2<3> failed : Software caused connection abort",
            "NCCL_SOCKET_IFNAME"},
           {"Error while creating shared memory segment /dev/shm/nccl-a (size 9)", "--shm-size"},
           {"NET/OFI Unable to register memory (type = 2) for device 4. RC: -22",
            "FI_EFA_SET_CUDA_SYNC_MEMOPS"},
           {"NET/OFI Request 0x7 completed with error. RC: 103. Error: 4126 (Unresponsive receiver "
            "(reachable",
            "security group"}})
    EXPECT_THAT(failure_in(warning("a", message)).advice, HasSubstr(advice));
  EXPECT_THAT(failure_in(log_head({"a"}, 8) +
                         "a:1:2 [0] transport/nvls.cc:2 NCCL WARN Cuda failure 1 'invalid argument'\n")
                  .advice,
              HasSubstr("NCCL_NVLS_ENABLE=0"));
}

TEST(LogErrors, AFailedSetUpIsExplainedThoughTheJobOnlyHangs) {
  const auto said = [](const std::string& message) {
    return about("warnings", observe(imported(warning("a", message)))).at(0).advice;
  };
  EXPECT_THAT(said("NET/OFI Couldn't open CQ. RC: -22, ERROR: Invalid argument"), HasSubstr("FI_LOG_LEVEL"));
  EXPECT_THAT(said("NET/OFI Creating new endpoint for domain 0x7 failed"), HasSubstr("FI_LOG_LEVEL"));
  EXPECT_THAT(said("Failed to find CUDA library libcuda.so"), HasSubstr("LD_LIBRARY_PATH"));
}

TEST(LogErrors, AWarningThatCostsNothingIsANote) {
  const auto level = [](const std::string& lines) {
    return about("warnings", observe(imported(lines + smooth_log({"a", "b"}, 10)))).at(0).level;
  };
  const std::string no_plugin = warning("a", "NET/OFI aws-ofi-nccl initialization failed");
  EXPECT_EQ(level(warning("a", "NET/IB : Got async event : client reregistration")), Level::note);
  EXPECT_EQ(level(no_plugin + "a:1:2 [0] NCCL INFO Using network IB\n"), Level::note);
  // With sockets it does cost, and the finding about those says so.
  const auto said = observe(
      imported(no_plugin + "a:1:2 [0] NCCL INFO Using network Socket\n" + smooth_log({"a", "b"}, 10)));
  EXPECT_THAT(about("sockets", said).at(0).evidence, HasSubstr("initialization failed"));
  EXPECT_TRUE(about("warnings", said).empty());
}

TEST(LogErrors, AListOfAdaptersHasItsMarksOnce) {
  EXPECT_THAT(failure_in(case_log("hca-syntax.log")).advice,
              AllOf(HasSubstr("mlx5_14 was not excluded"), HasSubstr("Write NCCL_IB_HCA=^=mlx5_8,mlx5_14.")));
  EXPECT_EQ(nccl::misread_list("NCCL_IB_HCA", "^=mlx5_8,mlx5_14:1"), "");
  EXPECT_THAT(nccl::misread_list("NCCL_IB_HCA", "=^mlx5_8"), HasSubstr("Write NCCL_IB_HCA=^=mlx5_8."));
  const std::string line = "a:1:2 [0] NCCL INFO NCCL_SOCKET_IFNAME set by environment to ^lo,^docker0\n";
  EXPECT_THAT(about("warnings", observe(imported(line + smooth_log({"a", "b"}, 10)))).at(0).advice,
              HasSubstr("=^lo,docker0."));
}

TEST(JobLog, OneErrorLineIsEnough) {
  const Finding found = failure_in(case_log("job-error12.log"));
  EXPECT_EQ(found.level, Level::fault);
  EXPECT_THAT(found.advice, HasSubstr("the peer did not answer"));
  EXPECT_FALSE(config_in(case_log("job-error12.log")).contains("ranks"));
}

TEST(JobLog, PyTorchsReportIsReadWithoutNcclsLines) {
  for (const char* label : {"", "10: ", "[rank3]: ", "[default0]:"}) {
    const Finding found = failure_in(fmt::format(
        "{0}DistBackendError: NCCL error in: a.cpp:1, unhandled system error, NCCL version 2.18.5\n"
        "{0}ncclSystemError: System call failed.\n{0}Last error:\n"
        "{0}socketStartConnect: Connect to 127.0.0.1<4> failed : Software caused connection abort\n",
        label));
    EXPECT_THAT(found.advice, HasSubstr("NCCL_SOCKET_IFNAME")) << label;
  }
  EXPECT_THAT(
      failure_in("[Rank 3] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9)\n").advice,
      HasSubstr("those that waited"));
}

TEST(JobLog, HasTheRanksAndNodesThatNcclCounts) {
  const std::string log = case_log("job-efa-fallback.log");
  for (const std::string prefix :
       {"", "3: ", "[default0]:", "[rank0]:", "[1,0]<stdout>:", "node1: ", "(Worker pid=7) "}) {
    const Runs runs = imported(prefix + replaced(log, "\n", "\n" + prefix));
    EXPECT_THAT(nccl::describe_run(runs.at(0)), HasSubstr("4 ranks on 4 nodes (among them n01)")) << prefix;
    EXPECT_TRUE(runs.at(0).opening.hosts.empty());
    EXPECT_TRUE(assess(runs).at(Level::fault).empty());
  }
}

TEST(JobLog, TheLargestCommunicatorStandsForTheJob) {
  const auto lines = [](int ranks) {
    std::string text;
    for (int gpu = 0; gpu < 4; ++gpu) {
      text += fmt::format(
          "n{}:{}:9 [0] NCCL INFO ncclCommInitRank comm 0x1 rank {} nranks {} cudaDev 0 busId {}a - Init "
          "COMPLETE\n",
          gpu / 2, 10 + gpu, gpu % ranks, ranks, gpu % 2);
    }
    return text;
  };
  for (const std::string& log : {lines(2) + lines(4), lines(4) + lines(1), lines(2)}) {
    const Json config = config_in(log);
    EXPECT_EQ(config["ranks"], 4);
    EXPECT_EQ(config["hosts"], "n[0-1]");
  }
}

TEST(JobLog, LinesAfterAFooterAreNoJob) {
  EXPECT_EQ(runs_in(smooth_log({"a", "b"}, 10) +
                    "a:7:7 [0] NCCL INFO comm 0x1 rank 0 nranks 2 - Destroy COMPLETE\n")
                .size(),
            1);
}

TEST(TrimmedLog, HasTheRanksOfItsLastLineAndItsBusbw) {
  const std::string log = case_log("trimmed-rank-list.log");
  const Json config = config_in(log);
  EXPECT_EQ(config["collective"], "allreduce");
  EXPECT_EQ(config["ranks"], 72);
  EXPECT_EQ(config["nodes"], 18);
  EXPECT_THAT(config["assumed"], HasSubstr("taken to have 4"));
  for (const Finding& finding : observe(imported(log)))
    EXPECT_THAT(finding.inferred, Not(HasSubstr("one rank")));

  for (const std::string& rest : {log.substr(log.find('\n')), replaced(log, "Rank 71", "Rank 3")}) {
    EXPECT_EQ(config_in(rest)["ranks"], 72);
    EXPECT_FALSE(config_in(rest).contains("nodes"));
  }
}

TEST(NcclLog, CountsGroupsWhateverTheirNumbers) {
  const auto records = records_in(case_log("split-or.log"));
  EXPECT_EQ(records[0]["config"]["groups"], 2);
  // Each group is one host's.
  EXPECT_EQ(only("point", records).at(0)["node_gbs"], 0);
}

TEST(NcclLog, AFooterThatSaysFailedIsAFault) {
  const std::string log = case_log("min-bw-failed.log");
  EXPECT_THAT(assess(runs_of(records_in(log))).at(Level::fault).at(0).evidence, HasSubstr("FAILED"));
  EXPECT_TRUE(assess(imported(replaced(log, "12 FAILED", "12 OK"))).at(Level::fault).empty());
}

TEST(NcclLog, ReadsRcclsJsonAsAListOrAsLines) {
  const Json list = Json::parse(case_log("rccl-list.json"));
  std::string lines;
  for (const Json& result : list) lines += result.dump() + "\n";
  for (const std::string& form : {case_log("rccl-list.json"), list.dump(), lines}) {
    const auto points = only("point", records_in(form));
    ASSERT_EQ(points.size(), list.size());
    EXPECT_EQ(points[1]["collective"], "allreduce");
    EXPECT_EQ(points[1]["nodes"], 2);
    EXPECT_EQ(points[1]["ranks"], 16);
    EXPECT_EQ(points[1]["in_place"], true);
    EXPECT_EQ(points[1]["busbw"], 187.5);
  }
}

}  // namespace

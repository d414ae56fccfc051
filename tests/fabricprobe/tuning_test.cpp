#include <gmock/gmock.h>

#include "fabricprobe/journal/point.hpp"
#include "fabricprobe/tuning/choice.hpp"
#include "fabricprobe/tuning/ucc_conf.hpp"
#include "support/files.hpp"

namespace fabricprobe {
namespace {

using coll::Collective;
using testing::HasSubstr;

UccJob job_of(const std::string& model, int nodes, int ppn) {
  return {.cpu = {model == "rome" ? "amd" : "intel", model},
          .team_size = nodes * ppn,
          .ppn = ppn,
          .nodes = nodes};
}

std::string chosen(const std::string& text, std::size_t bytes, const UccJob& job = job_of("skylake", 8, 1),
                   Collective collective = Collective::allreduce) {
  return UccTuning(read_ucc_conf({"conf", text}, ignore), job).choose(collective, bytes, bytes / 4).ours;
}

TEST(Tuning, EverySectionOfUccsOwnFileSelectsAsUccAtEachBoundary) {
  SKIP_WITHOUT_CORPUS();
  const std::string text = read_source(corpus("reference/ucc.conf")).text;
  struct Row {
    const char* model;
    int nodes, ppn;
    std::size_t boundary;
    int radix_below, radix_from;
  };
  const std::vector<Row> rows{
      {"broadwell", 1, 28, 4096, 2, 7}, {"broadwell", 2, 1, 131072, 2, 2}, {"broadwell", 4, 1, 16384, 4, 4},
      {"broadwell", 8, 1, 4096, 8, 8},  {"skylake", 1, 40, 2048, 2, 2},    {"skylake", 2, 1, 16384, 2, 2},
      {"skylake", 4, 1, 8192, 4, 4},    {"skylake", 8, 1, 4096, 8, 8},     {"skylake", 32, 1, 2048, 8, 8},
      {"rome", 1, 128, 1024, 2, 4},     {"rome", 2, 1, 262144, 2, 2},      {"rome", 4, 1, 16384, 4, 4},
      {"rome", 8, 1, 8192, 8, 8}};
  ASSERT_EQ(read_ucc_conf({"conf", text}, ignore).sections.size(), rows.size());
  for (const Row& row : rows) {
    EXPECT_EQ(chosen(text, row.boundary - 1, job_of(row.model, row.nodes, row.ppn)),
              fmt::format("knomial:{}", row.radix_below));
    EXPECT_EQ(chosen(text, row.boundary, job_of(row.model, row.nodes, row.ppn)),
              fmt::format("sra:{}", row.radix_from));
  }
  EXPECT_EQ(chosen(text, 131072, job_of("skylake", 1, 40)), "sra:2");
  EXPECT_EQ(chosen(text, 131073, job_of("skylake", 1, 40)), "sra:8");
  EXPECT_EQ(chosen(text, 65536, job_of("rome", 1, 128)), "sra:4");
  EXPECT_EQ(chosen(text, 65537, job_of("rome", 1, 128)), "sra:8");
}

TEST(Tuning, PublicFilesLoad) {
  SKIP_WITHOUT_CORPUS();
  for (const auto& [file, sections] :
       {std::pair{"2025-newest", 24}, {"2024-grace", 24}, {"2022-first", 4}, {"gtest", 0}}) {
    EXPECT_EQ(read_ucc_conf(read_source(corpus(fmt::format("public/ucc/ucc-{}.conf", file))), ignore)
                  .sections.size(),
              sections);
  }
}

TEST(Tuning, ASharedBoundaryGoesUpInATuneAndDownInARadixList) {
  const std::string text =
      "UCC_TL_UCP_ALLREDUCE_KN_RADIX=0-8k:host:8,8k-inf:host:2 ; "
      "why\nUCC_TL_UCP_TUNE=allreduce:0-16K:@0#@dbt:16kb-inf:allreduce\n";
  EXPECT_EQ(chosen(text, 8192), "knomial:8");
  EXPECT_EQ(chosen(text, 8193), "knomial:2");
  EXPECT_EQ(chosen(text, 16384), "tree:1");
  EXPECT_EQ(chosen("UCC_TL_UCP_TUNE=allreduce:0-16k:inf:@ring#allreduce:16k-inf:@3", 16384), "ring");
}

TEST(Tuning, ASectionBeatsTheTopExceptForTune) {
  const std::string text =
      "UCC_TL_UCP_ALLREDUCE_KN_RADIX=2\nUCC_TL_UCP_TUNE=allreduce:@0\n[vendor=Intel team_size=4-8]\n"
      "UCC_TL_UCP_ALLREDUCE_KN_RADIX=3\nUCC_TL_UCP_TUNE=allreduce:@4\n[sock=1]\nUCC_TL_UCP_ALLREDUCE_KN_"
      "RADIX=5\n";
  EXPECT_EQ(chosen(text, 1U << 20U), "knomial:3");
  EXPECT_EQ(chosen(text, 8, job_of("rome", 8, 1)), "knomial:2");
}

TEST(Tuning, DefaultsStandWhereATuneIsDiscardedOrDoesNotApply) {
  for (const char* tune : {"allreduce:0-8k:@4#allreduce:4k-inf:@3", "allreduce:0-inf", "allreduce:@9",
                           "allreduce:cuda:@4", "allreduce:[2-4,16]:@4"}) {
    EXPECT_EQ(chosen(fmt::format("UCC_TL_UCP_TUNE={}", tune), 4095), "knomial:4") << tune;
  }
  EXPECT_EQ(chosen("", 4096, job_of("skylake", 9, 1)), "sra:3");
  EXPECT_EQ(chosen("", 1024, job_of("skylake", 8, 1), Collective::alltoall), "bruck");
  EXPECT_EQ(chosen("", 66'000, job_of("skylake", 33, 1), Collective::alltoall), "linear:33");
  EXPECT_EQ(chosen("", 66'001, job_of("skylake", 33, 1), Collective::alltoall), "linear:1");
}

TEST(Tuning, WhatUccRefusesIsRefusedAndWhatItMisreadsIsRemarkedOn) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {"UCC_A=1\nUCC_A=2\n", "conf:2: UCC_A is already set"},
           {"[ppn=2]\nUCC_A=1\n[ppn=3]\nUCC_A=1\n[ppn=2]\nUCC_A=2\n", "already set at conf:2"},
           {"UCC_A=1\n[]\nUCC_A=2\n", "already set at conf:1"},
           {"UCC_A=1\n  UCC_B=2\n", "indented"},
           {"UCX_TLS=rc\n", "no UCC_ in its name"},
           {"ucc_tls=ucp\n", "no UCC_ in its name"},
           {"UCC_A ; = 1\n", "expected KEY=VALUE"},
           {"[ppn=2-inf]\nUCC_A=1\n", "no inf"},
           {"[cores=2]\nUCC_A=1\n", "not one of"},
           {"[PPN=2]\nUCC_A=1\n", "not one of"},
           {"OMPI_UCC_ALLREDUCE_KN_RADIX=4 # four\n", "not a radix"},
           {"UCC_TL_UCP_ALLREDUCE_KN_RADIX=0-4k:host:auto\n", "not a radix"},
           {"UCC_TL_UCP_ALLTOALL_PAIRWISE_NUM_POSTS=many\n", "not a number of posts"},
           {"UCC_TL_UCP_ALLREDUCE_KN_RADIX=many\n", "not a radix"}}) {
    EXPECT_THAT(message_of([&conf = text] { read_ucc_conf({"conf", conf}, ignore); }), HasSubstr(cause));
  }
  std::vector<std::string> remarks;
  const UccConf conf = read_ucc_conf(
      {"conf",
       "UCC_CL_BASIC_TLS=^sharp\n[model=skylark]\nUCC_CL_BASIC_TLS=ucp\n[ppn=1]\nUCC_CL_BASIC_TLS=ucp\n"},
      [&](const std::string& r) { remarks.push_back(r); });
  EXPECT_THAT(remarks, testing::ElementsAre(HasSubstr("skylark"), HasSubstr("no set order")));
  EXPECT_THAT(unused_settings(conf), testing::ElementsAre("UCC_CL_BASIC_TLS"));
}

TEST(Tuning, WhatUccPassesOverIsRemarkedOn) {
  for (const auto& [text, remark] : std::map<std::string, std::string>{
           {"[ppn=8-2]\nUCC_TL_UCP_TUNE=allreduce:@dbt\n", "matches no job"},
           {"[ppn=1]\nOMPI_UCC_TL_UCP_TUNE=allreduce:@dbt\n", "must be spelt UCC_TL_UCP_TUNE"},
           {"TORCH_UCC_TL_UCP_TUNE=allreduce:@dbt\n", "see --prefix"},
           {"export UCC_TL_UCP_TUNE=allreduce:@dbt\n", "UCC ignores"},
           {"UCC_TUNE=\"allreduce:@dbt\"\n", "discards this whole TUNE"},
           {"[nonsense]\n#" + std::string(499, '-'), "after 499 characters"}}) {
    std::vector<std::string> remarks;
    read_ucc_conf({"conf", text}, [&](const std::string& r) { remarks.push_back(r); });
    EXPECT_THAT(remarks, testing::ElementsAre(HasSubstr(remark)));
    EXPECT_EQ(chosen(text, 8), "knomial:4") << text;
  }
}

TEST(Tuning, AKeyHasFourSpellingsInUccsOrder) {
  std::string text;
  int radix = 2;
  for (const char* start : {"OMPI_UCC_", "UCC_", "OMPI_UCC_TL_UCP_", "UCC_TL_UCP_"}) {
    text += fmt::format("{}ALLREDUCE_KN_RADIX={}\n", start, ++radix);
    EXPECT_EQ(chosen(text, 8), fmt::format("knomial:{}", radix));
    EXPECT_EQ(chosen("[ppn=1]\n" + text, 8), fmt::format("knomial:{}", radix));
  }
  EXPECT_THAT(unused_settings(read_ucc_conf({"conf", text}, ignore)), testing::IsEmpty());
  UccJob torch = job_of("skylake", 8, 1);
  torch.prefix = "TORCH";
  EXPECT_EQ(chosen("TORCH_UCC_TUNE=allreduce:@ring\nOMPI_UCC_TL_UCP_TUNE=allreduce:@dbt", 8, torch), "ring");
}

TEST(Tuning, SectionsAndValuesAreTakenAsUccTakesThem) {
  const std::string section = "[ppn=1]\nUCC_TL_UCP_TUNE=allreduce:@ring\n";
  EXPECT_EQ(chosen("UCC_TL_UCP_TUNE=\n" + section, 8), "ring");
  EXPECT_EQ(chosen("UCC_TL_UCP_USE_TUNING=n\n" + section, 8), "knomial:4");
  EXPECT_EQ(read_ucc_conf({"conf", section + "[ppn=1]\nUCC_TLS=ucp\n"}, ignore).sections.size(), 1);
  EXPECT_EQ(chosen("UCC_TL_UCP_ALLREDUCE_KN_RADIX=2,0-4k:cuda^host:8,3", 8), "knomial:8");
  EXPECT_EQ(chosen("UCC_TL_UCP_ALLREDUCE_KN_RADIX=2,0-4k:cuda:8,3", 8), "knomial:3");
  EXPECT_EQ(chosen("UCC_TL_UCP_ALLTOALL_PAIRWISE_NUM_POSTS=inf", 66'001, job_of("skylake", 33, 1),
                   Collective::alltoall),
            "linear:33");
}

TEST(Tuning, ProcessorsGetUccsNames) {
  EXPECT_EQ(identify_cpu("vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nmodel name\t: x\n"),
            (Cpu{"intel", "skylake"}));
  EXPECT_EQ(identify_cpu("vendor_id\t: AuthenticAMD\ncpu family\t: 26\nmodel\t\t: 2\n"),
            (Cpu{"amd", "unknown"}));
}

TEST(Tuning, AWrittenFileSelectsTheMeasuredWinners) {
  const std::map<std::size_t, std::string> fastest{
      {64, "knomial:8"}, {1024, "knomial:2"}, {65536, "sra:4"}, {1U << 20U, "ring"}};
  Runs journal{fabricprobe::Run({.cpu_vendor = "intel", .cpu_model = "skylake"})};
  for (const auto& [bytes, winner] : fastest) {
    for (const char* algo : {"knomial:8", "knomial:2", "sra:4", "ring", "mpi"}) {
      const double time = algo == std::string("mpi") ? 1 : algo == winner ? 2 : 3;
      journal[0].add(Point{
          .collective = "allreduce", .algo = algo, .nodes = 8, .ranks = 8, .bytes = bytes, .time_us = time});
    }
  }
  const std::string text = write_ucc_conf(journal, ignore);
  EXPECT_THAT(text, HasSubstr("[vendor=intel model=skylake team_size=8 ppn=1 nnodes=8]"));
  std::string before = "knomial:8";
  for (const auto& [bytes, winner] : fastest) {
    EXPECT_EQ(chosen(text, bytes - 1), std::exchange(before, winner));
    EXPECT_EQ(chosen(text, bytes), winner);
  }
}

}  // namespace
}  // namespace fabricprobe

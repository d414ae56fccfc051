#include <gmock/gmock.h>

#include "checked_run.hpp"
#include "coll/executor/plan.hpp"
#include "coll/memory/pattern.hpp"
#include "coll/msccl/program.hpp"
#include "coll/names.hpp"
#include "coll/places.hpp"
#include "coll/threads.hpp"
#include "coll/verify/verify.hpp"
#include "support/corpus.hpp"
#include "support/scratch_dir.hpp"

namespace coll::msccl {
namespace {

using testing::HasSubstr;

std::string describe(const std::vector<Defect>& defects) {
  if (defects.empty()) return "";
  return fmt::format("{}: rank {}, {}, {}: {}", name(defects[0].kind), defects[0].rank, defects[0].step,
                     defects[0].chunk, defects[0].explanation);
}

/// The program must verify, and so must its schedule, which must also give the right data on threads that
/// never buffer.
void expect_runs(const Program& program, std::size_t per_chunk) {
  ASSERT_EQ(describe(verify(program).defects), "");
  const auto schedule = to_schedule(program);
  ASSERT_EQ(describe(coll::verify(*schedule)), "");
  if (per_chunk == 0) return;
  const Shape& shape = schedule->shape();
  const Operation operation{shape.collective,
                            per_chunk * shape.chunks / block_count(shape.collective, shape.ranks)};
  run_on_threads(shape.ranks, [&](Transport& transport) {
    const Group group(transport);
    const Pattern pattern{operation, shape.ranks, group.self()};
    for (const Buffers::Lie lie : Buffers::lies) {
      const Buffers buffers(pattern, lie);
      Plan(*schedule, operation, group, buffers.input, buffers.output).run();
      EXPECT_EQ(pattern.count_wrong(host_memory(), buffers.output), 0);
    }
  });
}

Program sample() {
  return read_xml(read_file(data("quirks/allreduce.xml")), "sample");
}

TEST(Msccl, EveryStepTypeRunsWithoutTheBufferingThatTheFileNeeds) {
  EXPECT_THAT(verify(sample()).remarks, testing::Contains(HasSubstr("deadlock with blocking sends")));
  expect_runs(sample(), 1000);
}

/// Two ranks trade what they have for each other, in the one buffer.
Program traded_in_place(const char* collective, StepType receive) {
  Program program{.collective = collective, .chunks = 2, .in_place = true};
  const bool gathers = receive == StepType::r;
  for (const int rank : {0, 1}) {
    const Chunks sent = gathers ? input(0) : input(1 - rank);
    const Chunks kept = gathers ? output(1 - rank) : input(rank);
    program.gpus.push_back(
        {{}, {{1 - rank, 1 - rank, 0, {{StepType::s, sent, sent}, {receive, kept, kept}}}}});
  }
  return program;
}

TEST(Msccl, ProgramsInPlaceRunWithBuffersOfUnequalSize) {
  expect_runs(traded_in_place("allgather", StepType::r), 100);
  expect_runs(traded_in_place("reducescatter", StepType::rrc), 100);
}

TEST(Msccl, DefectsNameTheRankBlockStepAndChunk) {
  const auto spoilt = [](const std::function<void(Program&)>& spoil) {
    Program program = sample();
    spoil(program);
    return describe(verify(program).defects);
  };
  EXPECT_THAT(spoilt([](Program& p) { p.gpus[0].blocks[2].steps[1].after_block = 2; }),
              HasSubstr("deadlock: rank 0"));
  EXPECT_THAT(spoilt([](Program& p) { p.gpus[0].blocks[1].steps[0].publishes = false; }),
              HasSubstr("deadlock: rank 0"));
  EXPECT_THAT(spoilt([](Program& p) { p.gpus[0].blocks[2].steps[0].after_block = -1; }),
              HasSubstr("hazard: rank 1, block 2 step 0, input[3]"));
  EXPECT_THAT(spoilt([](Program& p) { p.gpus[2].blocks[0].steps.pop_back(); }),
              HasSubstr("unmatched: rank 1, block 0 step 3"));
  EXPECT_THAT(spoilt([](Program& p) { p.gpus[1].blocks[0].steps[3].type = StepType::rrcs; }),
              HasSubstr("doubled-contribution: rank 1, block 0 step 3"));
  EXPECT_THAT(spoilt([](Program& p) { p.gpus[1].blocks[0].steps[0].source.first = 0; }),
              HasSubstr("wrong-contribution"));
  EXPECT_THAT(spoilt([](Program& p) { p.gpus[1].blocks[0].steps[0].source.first = 4; }),
              HasSubstr("malformed: rank 1, block 0 step 0"));
}

TEST(Msccl, UnreadableFilesGetTheLineAndTheCause) {
  const std::string good = read_file(data("quirks/allreduce.xml"));
  const auto with = [&](const std::string& from, const std::string& to) {
    return std::string(good).replace(good.find(from), from.size(), to);
  };
  for (const auto& [text, cause] :
       std::map<std::string, std::string>{{good.substr(0, 900), "truncated"},
                                          {with("\"rrs\"", "\"ra\""), "f:7: the step type 'ra'"},
                                          {with("ngpus=\"3\"", "ngpus=\"99999\""), "limits"},
                                          {with("ngpus=\"3\"", "ngpus=\"4\""), "no <gpu> with id 3"},
                                          {"<html/>", "not MSCCL XML"}}) {
    EXPECT_THAT([&xml = text] { read_xml(xml, "f"); },
                testing::ThrowsMessage<InvalidArgument>(HasSubstr(cause)));
  }
}

TEST(Msccl, EveryAlgorithmSurvivesExportAndImport) {
  for (const Collective collective : all_values<Collective>()) {
    for (const std::string& algorithm : variants_of(collective)) {
      for (const int ranks : {1, 2, 6, 11, 40}) {
        SCOPED_TRACE(fmt::format("{} {} at {}", algorithm, name(collective), ranks));
        const Program exported =
            from_schedule(*make_schedule(collective, algorithm, scattered(ranks, 3)), "a \"name\" <&>");
        const Program imported = read_xml(write_xml(exported), "exported");
        EXPECT_EQ(imported.name, exported.name);
        expect_runs(imported, ranks == 6 ? 5 : 0);
      }
    }
  }
}

TEST(Msccl, AnExportSaysWhichLimitsItExceeds) {
  const auto limits = [](const char* algorithm, int ranks) {
    return exceeded_limits(from_schedule(*make_schedule(Collective::alltoall, algorithm, ranks), ""));
  };
  EXPECT_THAT(limits("shift", 32), testing::IsEmpty());
  EXPECT_THAT(limits("shift", 40),
              testing::ElementsAre("RCCL would refuse it: it has 79 blocks on a rank, and the limit is 64"));
}

/// Two of its blocks share one connection. Even if that were allowed, rank 2 gets nothing for its chunk 5 but
/// the inputs of ranks 0, 1 and 3, which they send before they have received anything.
void expect_hier_8_is_at_fault(const Program& program) {
  EXPECT_THAT(describe(verify(program).defects), HasSubstr("hazard: rank 2, block 8"));
  std::vector<int> writers;
  for (const Block& block : program.gpus[2].blocks) {
    for (const Step& step : block.steps) {
      if (!effects_of(step.type).writes_target || step.target.first > 5 ||
          step.target.first + step.target.count <= 5)
        continue;
      writers.push_back(block.receive_from);
      EXPECT_EQ(&step, block.steps.data());
      const auto sender = std::ranges::find(program.gpus[block.receive_from].blocks, 2, &Block::send_to);
      EXPECT_EQ(sender->steps[0].type, StepType::s);
      EXPECT_EQ(sender->steps[0].after_block, -1);
    }
  }
  EXPECT_THAT(writers, testing::ElementsAre(0, 1, 3));
}

TEST(Msccl, PublicFilesVerifyAndRun) {
  SKIP_WITHOUT_CORPUS();
  std::vector<std::string> files{corpus("reference/allreduce_ring_8nodes.xml")};
  for (const auto& entry : std::filesystem::directory_iterator(corpus("public/msccl")))
    files.push_back(entry.path());
  ASSERT_GT(files.size(), 10);
  for (const std::string& file : files) {
    SCOPED_TRACE(file);
    const Program program = read_xml(read_file(file), file);
    if (file.ends_with("hier-8.xml")) {
      expect_hier_8_is_at_fault(program);
    } else if (program.collective == "allreduce" || program.collective == "alltoall") {
      expect_runs(program, 33);
    } else {
      EXPECT_EQ(describe(verify(program).defects), "");
    }
  }
}

}  // namespace
}  // namespace coll::msccl

#include "fabricprobe/mpi/wire.hpp"

#include "fabricprobe/journal/entry.hpp"
#include "fabricprobe/journal/json.hpp"

template <typename Tag>
struct nlohmann::adl_serializer<coll::Index<Tag>> {
  static void to_json(json& wire, coll::Index<Tag> index) { wire = +index; }
  static void from_json(const json& wire, coll::Index<Tag>& index) {
    index = coll::Index<Tag>(wire.get<int>());
  }
};

template <>
struct nlohmann::adl_serializer<fabricprobe::Command> {
  static void to_json(json& wire, const fabricprobe::Command& command);
  static void from_json(const json& wire, fabricprobe::Command& command);
};

template <>
struct nlohmann::adl_serializer<fabricprobe::Bytes> {
  static void to_json(json& wire, const fabricprobe::Bytes& bytes) { wire = json::binary(bytes); }
  static void from_json(const json& wire, fabricprobe::Bytes& bytes) { bytes = wire.get_binary(); }
};

/// As its record, or empty where it was not asked for.
template <>
struct nlohmann::adl_serializer<fabricprobe::HostInventory> {
  static void to_json(json& wire, const fabricprobe::HostInventory& host) {
    wire = host.host.empty() ? "" : to_record(host).json();
  }
  static void from_json(const json& wire, fabricprobe::HostInventory& host) {
    if (const std::string line = wire; !line.empty())
      host = std::get<fabricprobe::HostInventory>(fabricprobe::parse_entry(line).value());
  }
};

namespace coll {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Operation, collective, count, type, op)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Locality, ranks, node, leaf, port)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Pipelining, segment_bytes, window)

}  // namespace coll

namespace fabricprobe {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Cpu, vendor, model)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RankInfo, host, kernel, cpus, machine_memory, process_memory,
                                   slurm_address, cpu, socket, network, own_name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Claim, epoch, root)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Letter, word, claim, serial, parcels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Arrival, info, complaint, fatal, activity, moment, awaited)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Welcome, hosts, lost, crowded)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Farewell, status, abort)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial::Beside, locality, operation, algorithm)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Trial, label, members, beside, window, groups, operation, algorithm,
                                   locality, pipelining, pacing, in_place, check, seed, warmups, samples,
                                   batch, time_transfers, time_flows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrialResult, seconds, transfer_seconds, batch, wrong, receive_seconds)

/// A large launch sends thousands of these in every round, so they go without the names of their members.
#define FABRICPROBE_AS_A_LIST(Type, ...)                                                            \
  void to_json(nlohmann::json& wire, const Type& value) {                                           \
    const auto& [__VA_ARGS__] = value;                                                              \
    wire = nlohmann::json::array({__VA_ARGS__});                                                    \
  }                                                                                                 \
  void from_json(const nlohmann::json& wire, Type& value) {                                         \
    auto& [__VA_ARGS__] = value;                                                                    \
    std::apply([next = wire.begin()](auto&... member) mutable { ((next++)->get_to(member), ...); }, \
               std::tie(__VA_ARGS__));                                                              \
  }

FABRICPROBE_AS_A_LIST(Probe::Pair, from, to, messages, rail)
FABRICPROBE_AS_A_LIST(Probe, label, pairs, bytes, deadline, kind, seconds)
FABRICPROBE_AS_A_LIST(EndReport, seconds, paused, held_up, sent_gbs, received_gbs)
FABRICPROBE_AS_A_LIST(PairResult, outcome, seconds, longest, error, sustained_seconds, began, ended,
                      checked_bytes, wrong_bytes, sender, receiver)
FABRICPROBE_AS_A_LIST(ProbeReply, received, error, gave_up, report)
FABRICPROBE_AS_A_LIST(Unheard, pairs, gave_up)
FABRICPROBE_AS_A_LIST(Greetings::Rail, number, ranks)
FABRICPROBE_AS_A_LIST(Greetings, label, rails, distances, deadline)
FABRICPROBE_AS_A_LIST(DevicePlan::Choice, adapter, port, gpu)
FABRICPROBE_AS_A_LIST(DevicePlan::Rail, number, choice, numa)
FABRICPROBE_AS_A_LIST(RailStatus, near, reaches_gpu)
FABRICPROBE_AS_A_LIST(DeviceStatus, refusal, wire_reaches_gpu, mpi_reaches_gpu, gpu_bytes, lockable_bytes,
                      most_connections, nccl_version, rails, cores)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Survey, topic, sizes, operation)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(WorkTimes, copy_us, sum_us, core_share)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CounterSnapshot, host, ports)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SurveyAnswer, inventory, openable, counters, gpus, refusal, bytes_sent,
                                   work, parent)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ConnectionSettings, gid_index, service_level, traffic_class, pkey, paths)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DevicePlan, choices, connections, queue_pairs, nccl, direct, mpi_direct,
                                   rails, rails_direct)

template <typename T>
Bytes encode(const T& value) {
  return nlohmann::json::to_cbor(nlohmann::json(value));
}

template <typename T>
T decode(const Bytes& bytes) {
  return nlohmann::json::from_cbor(bytes).get<T>();
}

#define FABRICPROBE_ON_THE_WIRE(Type) \
  template Bytes encode(const Type&); \
  template Type decode(const Bytes&);

FABRICPROBE_ON_THE_WIRE(Letter)
FABRICPROBE_ON_THE_WIRE(Arrival)
FABRICPROBE_ON_THE_WIRE(Command)
FABRICPROBE_ON_THE_WIRE(std::vector<std::int32_t>)
FABRICPROBE_ON_THE_WIRE(TrialResult)
FABRICPROBE_ON_THE_WIRE(std::vector<Probe::Pair>)
FABRICPROBE_ON_THE_WIRE(RailReplies)
FABRICPROBE_ON_THE_WIRE(Unheard)
FABRICPROBE_ON_THE_WIRE(SurveyAnswer)
FABRICPROBE_ON_THE_WIRE(DeviceStatus)

}  // namespace fabricprobe

void nlohmann::adl_serializer<fabricprobe::Command>::to_json(json& wire,
                                                             const fabricprobe::Command& command) {
  std::visit([&](const auto& body) { wire = json::array({command.index(), json(body)}); }, command);
}

void nlohmann::adl_serializer<fabricprobe::Command>::from_json(const json& wire,
                                                               fabricprobe::Command& command) {
  using namespace fabricprobe;
  const std::array<Command, std::variant_size_v<Command>> kinds{
      Welcome{}, Trial{}, Probe{}, Greetings{}, Survey{}, DevicePlan{}, Farewell{}};
  command = kinds.at(wire.at(0));
  std::visit([&](auto& body) { wire.at(1).get_to(body); }, command);
}

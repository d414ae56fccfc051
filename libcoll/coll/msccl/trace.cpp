#include "coll/msccl/trace.hpp"

#include <fmt/format.h>

#include <deque>
#include <map>
#include <set>
#include <tuple>

#include "coll/verify/verify.hpp"

namespace coll::msccl {
namespace {

class Simulation {
 public:
  Simulation(const Program& program, int slots) : slots_(slots) {
    for (int rank = 0; rank < std::ssize(program.gpus); ++rank) {
      first_of_rank_.push_back(runners_.size());
      for (const Block& block : program.gpus[rank].blocks) {
        const auto id = static_cast<int>(runners_.size());
        Runner& runner =
            runners_.emplace_back(Runner{rank, id - static_cast<int>(first_of_rank_.back()), &block});
        if (block.send_to >= 0)
          runner.out = connect({rank, block.send_to, block.channel}, &Connection::sender, id);
        if (block.receive_from >= 0)
          runner.in = connect({block.receive_from, rank, block.channel}, &Connection::receiver, id);
        ready_.push_back(id);
      }
    }
  }

  Trace run() {
    for (; !ready_.empty() && trace_.defects.empty(); ready_.pop_front()) {
      while (advance(ready_.front())) continue;
    }
    if (trace_.defects.empty()) find_unmatched();
    for (const Runner& runner : runners_) {
      if (trace_.defects.empty() || trace_.defects[0].kind == DefectKind::deadlock) report_stuck(runner);
    }
    return std::move(trace_);
  }

 private:
  struct Connection {
    int sender = -1;
    int receiver = -1;
    std::deque<int> messages;
  };
  struct Runner {
    int rank;
    int id;
    const Block* block;
    Connection* out = nullptr;
    Connection* in = nullptr;
    int next = 0;
    int last_event = Event::none;
    std::map<int, int> published;  ///< Events, by step.
    std::set<int> watchers;

    [[nodiscard]] bool done() const { return next == std::ssize(block->steps); }
    [[nodiscard]] Event event(int index) const { return {rank, id, index, &block->steps[index], last_event}; }
  };

  Connection* connect(const std::tuple<int, int, int>& key, int Connection::* end, int id) {
    Connection& connection = connections_[key];
    const Runner& runner = runners_[id];
    if (connection.*end >= 0) {
      trace_.defects.push_back(
          {DefectKind::hazard, runner.rank, fmt::format("block {}", runner.id), "-",
           fmt::format("it shares a peer and a channel with block {}, so their messages mix",
                       runners_[connection.*end].id)});
    }
    connection.*end = id;
    return &connection;
  }

  Runner& awaited_by(const Runner& runner, const Step& step) {
    return runners_[first_of_rank_[runner.rank] + step.after_block];
  }

  [[nodiscard]] bool has_room(const Connection& connection) {
    if (slots_ > 0 || connection.receiver < 0) return std::ssize(connection.messages) < slots_;
    const Runner& receiver = runners_[connection.receiver];
    return connection.messages.empty() && !receiver.done() &&
           effects_of(receiver.block->steps[receiver.next].type).receives;
  }

  bool advance(int id) {
    Runner& runner = runners_[id];
    if (runner.done()) return false;
    Event event = runner.event(runner.next);
    const Effects effects = effects_of(event.step->type);
    if (event.step->after_block >= 0) {
      Runner& other = awaited_by(runner, *event.step);
      const auto published = other.published.lower_bound(event.step->after_step);
      if (published == other.published.end()) {
        other.watchers.insert(id);
        return false;
      }
      event.awaited = published->second;
    }
    if ((effects.receives && runner.in->messages.empty()) || (effects.sends && !has_room(*runner.out)))
      return false;

    runner.last_event = static_cast<int>(trace_.events.size());
    if (effects.receives) {
      event.sender = runner.in->messages.front();
      runner.in->messages.pop_front();
    }
    if (effects.sends) runner.out->messages.push_back(runner.last_event);
    if (event.step->publishes && event.step->type != StepType::nop) {
      runner.published[runner.next] = runner.last_event;
      for (const int watcher : std::exchange(runner.watchers, {})) ready_.push_back(watcher);
    }
    if (effects.sends && runner.out->receiver >= 0) ready_.push_back(runner.out->receiver);
    if (runner.in != nullptr && runner.in->sender >= 0) ready_.push_back(runner.in->sender);
    trace_.events.push_back(event);
    ++runner.next;
    return true;
  }

  [[nodiscard]] std::vector<Event> transfers(int id, bool Effects::* direction) const {
    std::vector<Event> found;
    for (int index = 0; id >= 0 && index < std::ssize(runners_[id].block->steps); ++index) {
      if (effects_of(runners_[id].block->steps[index].type).*direction)
        found.push_back(runners_[id].event(index));
    }
    return found;
  }

  void find_unmatched() {
    for (const auto& [key, connection] : connections_) {
      const auto [from, to, channel] = key;
      const std::vector<Event> sends = transfers(connection.sender, &Effects::sends);
      const std::vector<Event> receives = transfers(connection.receiver, &Effects::receives);
      const auto count = [](const Event& event) { return event.step->source.count; };
      const auto [send, receive] = std::ranges::mismatch(sends, receives, {}, count, count);
      if ((send == sends.end() && receive == receives.end()) || trace_.defects.size() == max_defects)
        continue;
      const Event& odd = receive == receives.end() ? *send : *receive;
      std::string why = fmt::format("rank {} sends {} messages to rank {} on channel {}, which receives {}",
                                    from, sends.size(), to, channel, receives.size());
      if (send != sends.end() && receive != receives.end()) {
        why = fmt::format("it receives {} chunks, but {} of rank {} sends {}", count(*receive), send->name(),
                          from, count(*send));
      }
      trace_.defects.push_back(odd.defect(
          DefectKind::unmatched, receive == receives.end() ? odd.step->source : odd.step->target, why));
    }
  }

  void report_stuck(const Runner& runner) {
    if (runner.done() || trace_.defects.size() == max_defects) return;
    const Event event = runner.event(runner.next);
    const Step& step = *event.step;
    std::string why = fmt::format("it waits for room to send to rank {}", runner.block->send_to);
    if (effects_of(step.type).receives && runner.in->messages.empty())
      why = fmt::format("it waits for a message from rank {}", runner.block->receive_from);
    if (step.after_block >= 0) {
      const Runner& other = awaited_by(runner, step);
      if (other.published.lower_bound(step.after_step) == other.published.end()) {
        why = fmt::format("it waits for step {} of block {}{}", step.after_step, step.after_block,
                          other.done() ? ", which never publishes it (hasdep)" : "");
      }
    }
    trace_.defects.push_back(event.defect(
        DefectKind::deadlock, effects_of(step.type).writes_target ? step.target : step.source, why));
  }

  int slots_;
  std::vector<Runner> runners_;
  std::vector<std::size_t> first_of_rank_;
  std::map<std::tuple<int, int, int>, Connection> connections_;  ///< By sender, receiver and channel.
  std::deque<int> ready_;
  Trace trace_;
};

}  // namespace

std::string Event::name() const {
  return fmt::format("block {} step {}", block, index);
}

Defect Event::defect(DefectKind kind, const Chunks& chunks, std::string explanation) const {
  return {kind, rank, name(), name_chunk(chunks.area, chunks.first), std::move(explanation)};
}

Trace trace(const Program& program, int slots) {
  return Simulation(program, slots).run();
}

// A connection has eight steps, and a message of the Simple protocol takes four.
int usual_slots(const Program& program) {
  return program.protocol == "Simple" ? 2 : 8;
}

}  // namespace coll::msccl

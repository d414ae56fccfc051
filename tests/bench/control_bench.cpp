// What directing a point costs: its letters, its sleeps and its time, with no collective to time.
// Usage: mpirun -np 16 bench-control, or bench-control RANKS to simulate so many, of which a few then die.
#include <fmt/format.h>

#include "bench/simulated_post.hpp"
#include "fabricprobe/mpi/channel.hpp"
#include "fabricprobe/mpi/mailbox.hpp"

namespace {

using namespace fabricprobe;
using coll::Seconds;

class CountingPost final : public Post {
 public:
  explicit CountingPost(Post& real) : real_(&real) {}

  [[nodiscard]] WorldRank rank() const override { return real_->rank(); }
  [[nodiscard]] int size() const override { return real_->size(); }
  [[nodiscard]] bool is_sending_to(WorldRank rank) const override { return real_->is_sending_to(rank); }
  [[nodiscard]] Clock::time_point now() const override { return real_->now(); }
  std::optional<std::pair<WorldRank, Letter>> receive() override { return real_->receive(); }
  void send(WorldRank to, const Letter& letter) override {
    letters += letter.word == Letter::Word::beat ? 0 : 1;
    real_->send(to, letter);
  }
  void sleep(Seconds span) override {
    ++sleeps;
    real_->sleep(span);
  }

  int letters = 0;  ///< Sent, leaving out beats.
  int sleeps = 0;

 private:
  Post* real_;
};

/// The first byte of a command.
enum Order : std::uint8_t { measure, tell_counts, die, leave };

/// One rank. The simulated ones share `decoding`, the time that one real rank takes to read the largest
/// trial.
class Life {
 public:
  Life(Post& post, StallTimer& stall_timer, std::optional<Seconds> decoding)
      : post_(post),
        channel_(post_, Seconds(decoding ? 2 : 60), Seconds(60), stall_timer),
        decoding_(decoding) {}

  /// False if the root has seen a target missed.
  bool run() {
    channel_.open();
    for (;;) {
      try {
        // About as long as what a rank says of itself.
        channel_.reply(Bytes(300));
        if (channel_.is_root()) return direct();
        while (obey(channel_.await_command())) continue;
        return true;
      } catch (const Regroup&) {
        continue;
      }
    }
  }

  static Bytes trial_of(int ranks) {
    Trial trial{.label = "shift alltoall, switch-sorted order", .algorithm = "shift", .locality = {ranks}};
    for (int rank = 0; rank < ranks; ++rank) {
      trial.members.emplace_back(rank);
      trial.locality.node.push_back(rank / 8);
      trial.locality.leaf.push_back(rank / 32);
      trial.locality.port.push_back(rank % 32);
    }
    return encode<Command>(trial);
  }

 private:
  /// Among them are the root's first children.
  [[nodiscard]] bool is_doomed(int rank) const { return rank == 1 || rank == 2 || rank == post_.size() / 3; }

  bool obey(const Parcels& parcels) {
    const Bytes& text = parcels.at(everyone);
    if (text[0] == leave || (text[0] == die && is_doomed(post_.rank()))) return false;
    if (text[0] == measure)
      decoding_ ? post_.sleep(*decoding_)
                : static_cast<void>(decode<Command>({text.begin() + 1, text.end()}));
    channel_.reply(text[0] == tell_counts ? encode(std::vector{std::exchange(post_.letters, 0)}) : Bytes());
    return true;
  }

  Parcels ask(Parcels parcels) {
    channel_.command(std::move(parcels));
    return obey(channel_.await_command()) ? channel_.gather() : Parcels();
  }

  /// A point is three visits. Its members are the last ranks.
  bool time_point(int members) {
    Parcels trial{{everyone, trial_of(members)}};
    trial[everyone].insert(trial[everyone].begin(), measure);
    for (int rank = post_.size() - members; rank < post_.size(); ++rank) trial[rank];
    ask({{everyone, {tell_counts}}});
    Seconds taken{};
    int sleeps = 0;
    for (int visit = 0; visit < 3; ++visit) {
      // By then every rank has gone back to its longest naps.
      channel_.wait([&, until = post_.now() + Seconds(0.05)] { return post_.now() > until; });
      post_.sleeps = 0;
      const auto start = post_.now();
      ask(trial);
      taken += post_.now() - start;
      sleeps += post_.sleeps;
    }
    // Asking for the counts adds two letters for each rank.
    int letters = -2 * (post_.size() - 1);
    for (const auto& [rank, bytes] : ask({{everyone, {tell_counts}}}))
      letters += decode<std::vector<std::int32_t>>(bytes)[0];
    fmt::print(
        "a point on {} of {} ranks: {} letters; the director sleeps {} times and "
        "waits {:.3f} s\n",
        members, post_.size(), letters, sleeps, taken.count());
    const int depth = std::bit_width(static_cast<unsigned>(post_.size()));
    return letters <= 6 * std::min(post_.size(), 2 * depth * members) && (!decoding_ || taken < Seconds(0.2));
  }

  bool direct() {
    const auto heard = static_cast<int>(channel_.call_roll([](const Parcels& /*so_far*/) {}).size());
    const int healthy = post_.size() - (struck_ ? 3 : 0);
    fmt::print("{} hears {} of {} healthy ranks\n", struck_ ? "the muster after a hang" : "the first muster",
               heard, healthy);
    met_ &= heard == healthy;
    if (!struck_) {
      met_ &= time_point(post_.size());
      met_ &= time_point(2);
    }
    if (decoding_ && !std::exchange(struck_, true)) ask({{everyone, {die}}});
    ask({{everyone, {leave}}});
    return met_;
  }

  CountingPost post_;
  Channel channel_;
  std::optional<Seconds> decoding_;
  bool struck_ = false;
  bool met_ = true;
};

}  // namespace

int main(int argc, char** argv) {
  StallTimer stall_timer(Seconds(3600), {}, [] { std::abort(); });
  bool met = true;
  if (argc > 1) {
    const int ranks = std::stoi(argv[1]);
    const Seconds decoding(1e-6 * ranks);
    SimulatedLaunch(ranks).run([&](Post& post) {
      if (!Life(post, stall_timer, decoding).run()) met = false;
    });
    const Bytes trial = Life::trial_of(ranks);
    const auto start = Post::Clock::now();
    decode<Command>(trial);
    fmt::print("reading that trial takes {:.1f} ms here, and {:.1f} in the simulation\n",
               1e3 * Seconds(Post::Clock::now() - start).count(), 1e3 * decoding.count());
  } else {
    MPI_Init(&argc, &argv);
    Mailbox mailbox;
    met = Life(mailbox, stall_timer, std::nullopt).run();
    MPI_Finalize();
  }
  return met ? 0 : 1;
}

#include "coll/verbs/connection.hpp"

#include <fmt/format.h>

#include <cstring>
#include <system_error>

#include "coll/error.hpp"

namespace coll::verbs {
namespace {

ibv_sge piece_of(std::span<const std::byte> bytes, std::uint32_t key) {
  return {reinterpret_cast<std::uintptr_t>(bytes.data()), static_cast<std::uint32_t>(bytes.size()), key};
}

const char* meaning_of(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return "no acknowledgement came: a link is down or drops packets, or no route joins the two ports";
    case IBV_WC_REM_ACCESS_ERR:
    case IBV_WC_REM_OP_ERR:
      return "the peer's adapter could not reach its memory: check its PCIe link, IOMMU and ACS settings";
    case IBV_WC_LOC_PROT_ERR:
      return "this adapter could not reach the memory: check its PCIe link, IOMMU and ACS settings";
    case IBV_WC_WR_FLUSH_ERR:
      return "the connection had failed already";
    default:
      return "the kernel's log may say more";
  }
}

}  // namespace

Connection::Connection(const Port& port, ibv_cq& completions, WorldRank peer, Transfers& transfers)
    : port_(&port),
      peer_(peer),
      transfers_(&transfers),
      cells_region_(port.pin(std::as_bytes(std::span(cells_)), IBV_ACCESS_LOCAL_WRITE)),
      capacity_{.max_send_wr = send_depth,
                .max_recv_wr = receive_depth,
                .max_send_sge = 1,
                .max_recv_sge = 1,
                .max_inline_data = sizeof(Cell)},
      pair_(port.make_queue_pair(completions, capacity_)),
      small_sends_(transfers),
      small_receives_(transfers),
      large_sends_(transfers),
      unoffered_(transfers),
      offered_(transfers) {
  for (Cell& cell : std::span(cells_).subspan(send_depth)) post_receive_request(cell);
}

void Connection::join(const Address& peer) {
  peer_port_ = peer.port_name.data();
  max_write_bytes_ = std::min(address().max_write_bytes, peer.max_write_bytes);
  try {
    port_->join(*pair_, peer);
  } catch (const TransportError& error) {
    fail(error.what());
  }
}

void Connection::send(Slot slot) {
  (transfers_->by_slot[slot].data.size() <= sizeof(Cell) ? small_sends_ : large_sends_).push(slot);
  advance();
}

void Connection::receive(Slot slot) {
  (transfers_->by_slot[slot].data.size() <= sizeof(Cell) ? small_receives_ : unoffered_).push(slot);
  advance();
}

void Connection::handle(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS)
    fail(fmt::format("{} ({})", ibv_wc_status_str(completion.status), meaning_of(completion.status)));
  if ((completion.opcode & IBV_WC_RECV) != 0) {
    take_arrival(completion);
  } else {
    ++acknowledged_;
    if (const Slot slot(static_cast<std::uint32_t>(completion.wr_id)); slot.valid())
      transfers_->completed.push_back(slot);
  }
  advance();
}

void Connection::take_arrival(const ibv_wc& completion) {
  Cell& cell = cells_[send_depth + (arrivals_++ % receive_depth)];
  switch (static_cast<Kind>(be32toh(completion.imm_data))) {
    case Kind::message:
      messages_.add() = {cell, completion.byte_len};
      break;
    case Kind::offer:
      std::memcpy(&offers_.add(), cell.data(), sizeof(Offer));
      break;
    case Kind::written:
      transfers_->completed.push_back(offered_.pop());
      --open_offers_;
      break;
    case Kind::credit:
      credit_ += window / 2;
      break;
  }
  post_receive_request(cell);
}

void Connection::advance() {
  while (!messages_.empty() && !small_receives_.empty()) deliver_message();
  for (; has_room() && credit_ > 0 && !small_sends_.empty(); --credit_) {
    post_small(Kind::message, small_sends_.front().data);
    transfers_->completed.push_back(small_sends_.pop());
  }
  for (; has_room() && owed_ >= window / 2; owed_ -= window / 2) post_small(Kind::credit, {});
  while (has_room() && open_offers_ < window && !unoffered_.empty()) offer_buffer();
  while (has_room() && !offers_.empty() && !large_sends_.empty()) write_piece();
}

void Connection::deliver_message() {
  const std::span<std::byte> target = small_receives_.front().data;
  check_size(messages_.front().bytes, target.size());
  std::copy_n(messages_.front().cell.begin(), target.size(), target.begin());
  ++messages_.taken;
  ++owed_;
  transfers_->completed.push_back(small_receives_.pop());
}

void Connection::offer_buffer() {
  const ibv_sge buffer = piece_of(unoffered_.front().data, unoffered_.front().key);
  const Offer offer{buffer.addr, buffer.length, buffer.lkey};
  post_small(Kind::offer, std::as_bytes(std::span(&offer, 1)));
  offered_.push(unoffered_.pop());
  ++open_offers_;
}

/// The send and the offer both shrink to what is left of them.
void Connection::write_piece() {
  Transfer& transfer = large_sends_.front();
  Offer& offer = offers_.front();
  check_size(transfer.data.size(), offer.bytes);
  const ibv_sge piece = piece_of(transfer.data.first(std::min(offer.bytes, max_write_bytes_)), transfer.key);
  // A write with immediate data is never routed adaptively, so NCCL lets an empty one follow a plain one.
  constexpr std::uint32_t most_on_a_fixed_path = 8192;
  const bool last =
      piece.length == offer.bytes && (!port_->adaptive() || piece.length <= most_on_a_fixed_path);
  ibv_send_wr request{.opcode = last ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE};
  request.imm_data = htobe32(static_cast<std::uint32_t>(Kind::written));
  request.wr.rdma = {offer.address, offer.key};
  transfer.data = transfer.data.subspan(piece.length);
  offer.address += piece.length;
  offer.bytes -= piece.length;
  if (last) ++offers_.taken;
  post(request, piece, last ? large_sends_.pop() : Slot());
}

void Connection::post_small(Kind kind, std::span<const std::byte> data) {
  ibv_send_wr request{.opcode = IBV_WR_SEND_WITH_IMM};
  request.imm_data = htobe32(static_cast<std::uint32_t>(kind));
  if (data.size() <= capacity_.max_inline_data) {
    request.send_flags = IBV_SEND_INLINE;
  } else {
    Cell& cell = cells_[posted_ % send_depth];
    std::ranges::copy(data, cell.begin());
    data = std::span(cell).first(data.size());
  }
  post(request, piece_of(data, cells_region_->lkey), {});
}

void Connection::post(ibv_send_wr request, ibv_sge piece, Slot completes) {
  request.wr_id = request_id(completes);
  request.sg_list = &piece;
  request.num_sge = piece.length > 0 ? 1 : 0;  // Some adapters take a length of zero for 2 GiB.
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(pair_.get(), &request, &refused))
    fail("a send was refused: " + std::generic_category().message(error));
  ++posted_;
}

void Connection::post_receive_request(Cell& cell) {
  ibv_sge piece = piece_of(cell, cells_region_->lkey);
  ibv_recv_wr request{.wr_id = request_id({}), .sg_list = &piece, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  if (const int error = ibv_post_recv(pair_.get(), &request, &refused))
    fail("a receive was refused: " + std::generic_category().message(error));
}

/// A failed completion tells little but this.
std::uint64_t Connection::request_id(Slot completes) const {
  return (static_cast<std::uint64_t>(+peer_) << 32U) | static_cast<std::uint32_t>(+completes);
}

void Connection::check_size(std::size_t sent, std::size_t expected) const {
  if (sent != expected) fail(fmt::format("{} bytes were sent where {} were expected", sent, expected));
}

void Connection::fail(const std::string& cause) const {
  throw PeerError(peer_, fmt::format("{} to {}: {}", port_->name(), peer_port_, cause));
}

}  // namespace coll::verbs

#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "kernels/device.hpp"

// The CUDA handles, declared here so that this header needs no toolkit.
struct CUstream_st;
struct cusparseContext;

namespace krylith::cuda {

struct ProcessState;

// A stream on one GPU, its way to that GPU's memory pool, and the figures that launch sizes come from.
class Context final : public Allocator {
public:
    explicit Context(int ordinal);

    static int current_gpu();
    static void try_to_make_current(int ordinal) noexcept;
    void make_current() const;
    int ordinal() const { return ordinal_; }
    bool holds(const void* pointer) const;
    // What `second` queues from now on waits for what `first` has queued.
    void order(CUstream_st* first, CUstream_st* second) const;

    int multiprocessors() const { return multiprocessors_; }
    std::size_t most_shared_bytes() const { return most_shared_bytes_; }  // of a block
    CUstream_st* stream() const { return stream_.get(); }
    cusparseContext* cusparse();

    // How many blocks of a kernel the whole GPU runs at once.
    int resident_blocks(const void* kernel, int block_threads);

    // Lets a kernel have all the shared memory that a block can.
    void allow_shared_bytes(const void* kernel) const;

    // Room for the block sums of one reduction, and a counter that every reduction leaves at zero.
    static constexpr std::size_t scratch_bytes = std::size_t{1} << 19;
    void* scratch() const { return scratch_.get(); }
    unsigned* finished_blocks() const { return static_cast<unsigned*>(finished_blocks_.get()); }
    // Pinned room for one small result.
    static constexpr std::size_t mailbox_bytes = 1024;
    void* mailbox() const { return mailbox_.get(); }

    void* allocate(std::size_t bytes, Memory memory) override;
    void release(void* pointer, std::size_t bytes, Memory memory) noexcept override;
    std::size_t bytes_available() const override;

    void copy(void* to, const void* from, std::size_t bytes) const;
    void copy(void* to, const void* from, std::size_t bytes, int threads) const;
    std::shared_ptr<void> pin(void* memory, std::size_t bytes) const;
    void set_bytes(void* to, int byte, std::size_t bytes) const;
    void wait() const;
    // If set, the host polls in place of waiting, and calls this in between and at the end. It may throw.
    std::function<void()> watch;

    static std::shared_ptr<void> create_event(bool timed = false);
    void record(void* event) const;
    void wait_for(void* event) const;
    static double seconds_between(void* earlier, void* later);

private:
    int ordinal_;
    int multiprocessors_ = 0, most_shared_bytes_ = 0;
    std::shared_ptr<CUstream_st> stream_;
    ProcessState* process_ = nullptr;
    std::shared_ptr<cusparseContext> cusparse_;
    std::shared_ptr<void> scratch_, finished_blocks_, mailbox_, handover_;
    std::map<const void*, int> resident_blocks_;

    // Pinning takes about a millisecond, so pinned blocks are kept for the next solver.
    struct PinnedBlock {
        std::shared_ptr<void> memory;
        std::size_t bytes;
        bool in_use;
    };
    std::vector<PinnedBlock> pinned_;
};

}  // namespace krylith::cuda

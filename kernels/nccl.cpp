#include "kernels/nccl.hpp"

#include <dlfcn.h>

namespace krylith {
namespace {

// The part of NCCL's interface that has been the same since 2.7.
constexpr int of_bytes = 0, of_doubles = 8, by_sum = 0, by_maximum = 2;

struct Library {
    int (*get_unique_id)(Nccl::Id*);
    int (*init_rank)(void**, int, Nccl::Id, int);
    int (*abort)(void*);
    int (*group_start)();
    int (*group_end)();
    int (*send)(const void*, std::size_t, int, int, void*, void*);
    int (*receive)(void*, std::size_t, int, int, void*, void*);
    int (*all_reduce)(const void*, void*, std::size_t, int, int, void*, void*);
    const char* (*error_string)(int);
    std::string why_absent;

    Library() {
        void* library = dlopen("libnccl.so.2", RTLD_NOW);
        const auto find = [&]<class Function>(Function& function, const char* name) {
            function = library != nullptr ? reinterpret_cast<Function>(dlsym(library, name)) : nullptr;
            if (function == nullptr && why_absent.empty()) why_absent = dlerror();
        };
        find(get_unique_id, "ncclGetUniqueId");
        find(init_rank, "ncclCommInitRank");
        find(abort, "ncclCommAbort");
        find(group_start, "ncclGroupStart");
        find(group_end, "ncclGroupEnd");
        find(send, "ncclSend");
        find(receive, "ncclRecv");
        find(all_reduce, "ncclAllReduce");
        find(error_string, "ncclGetErrorString");
    }
};

const Library& nccl() {
    static const Library library;
    return library;
}

template <class Failure = DeviceFault>
void check(int status, const char* action) {
    if (status != 0)
        throw Failure(std::string("NCCL failed to ") + action + ": " + nccl().error_string(status));
}

}  // namespace

std::string Nccl::why_absent() { return nccl().why_absent; }

Nccl::Id Nccl::new_id() {
    Id id;
    check<DeviceError>(nccl().get_unique_id(&id), "start");
    return id;
}

Nccl::Nccl(const Id& id, int rank, int size) : beside_(Device::gpu(Device::current_gpu())) {
    void* ranks = nullptr;
    check<DeviceError>(nccl().init_rank(&ranks, size, id, rank), "start");
    ranks_.reset(ranks, nccl().abort);  // unlike an orderly end, it waits for no other rank
}

void Nccl::start(const Device& device, std::span<const Message> sends,
                 std::span<const Message> receives) const {
    device.lead(beside_.stream());
    check(nccl().group_start(), "exchange a halo");
    for (const auto& [rank, data, bytes] : receives)
        check(nccl().receive(data, bytes, of_bytes, rank, ranks_.get(), beside_.stream()), "receive a halo");
    for (const auto& [rank, data, bytes] : sends)
        check(nccl().send(data, bytes, of_bytes, rank, ranks_.get(), beside_.stream()), "send a halo");
    check(nccl().group_end(), "exchange a halo");
}

void Nccl::reduce(const Device& device, std::span<double> values, bool largest) const {
    check(nccl().all_reduce(values.data(), values.data(), values.size(), of_doubles,
                            largest ? by_maximum : by_sum, ranks_.get(), device.stream()),
          "reduce");
}

}  // namespace krylith

// A stand-in for NCCL that passes its messages through files in NCCL_STAND_IN_FOLDER, and stalls on demand.
// Like NCCL it queues its work on the stream, and waits for other ranks until it is aborted. With a null
// stream it works at once, on host memory. NCCL_STAND_IN_TROUBLE says how this process is to fail:
//
//   id, start   ncclGetUniqueId or ncclCommInitRank never returns
//   refusal     ncclCommInitRank returns an error
//   call        an operation's call returns only on an abort
//   stream      an operation holds up its stream until an abort
//   error       the same, and ncclCommGetAsyncError tells of it

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <dlfcn.h>
#include <unistd.h>

namespace {

constexpr int system_error = 2, by_maximum = 2;

std::atomic<int> starts = 0, running = 0;

bool has_trouble(const std::string& kind) {
    const char* trouble = std::getenv("NCCL_STAND_IN_TROUBLE");
    return trouble != nullptr && trouble == kind;
}

void stall_if(const std::string& kind) {
    if (has_trouble(kind))
        for (;;) pause();
}

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
    static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
    reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...);
}

void queue(void* stream, const std::function<void()>& work) {
    if (stream == nullptr) return work();
    void (*const run)(void*) = [](void* held) {
        (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(held)))();
    };
    call_driver("cuLaunchHostFunc", stream, run, new std::function(work));
}

void copy(void* stream, void* to, const void* from, std::size_t bytes) {
    if (stream == nullptr)
        std::memcpy(to, from, bytes);
    else
        call_driver("cuMemcpyAsync", to, from, bytes, stream);
}

// Never freed, since queued work may outlast the abort.
struct Ranks {
    std::string prefix;
    int rank, size;
    std::atomic<bool> aborted = false, has_error = false;
    std::map<int, int> sent_to, received_from;  // counts of messages
    std::vector<char> ring = std::vector<char>(1 << 22);
    std::size_t used = 0;
    bool is_pinned = false;

    char* host_room(void* stream, std::size_t bytes) {
        if (stream != nullptr && !std::exchange(is_pinned, true))
            call_driver("cuMemHostRegister_v2", ring.data(), ring.size(), 0U);
        if (used + bytes > ring.size()) used = 0;
        return &ring[std::exchange(used, used + (bytes + 7) / 8 * 8)];
    }

    std::string file_of(int from, int to, int message) const {
        return prefix + "-" + std::to_string(from) + "-" + std::to_string(to) + "-" + std::to_string(message);
    }

    void wait_for(const std::string& file) const {
        while (!aborted && access(file.c_str(), F_OK) != 0)
            std::this_thread::sleep_for(std::chrono::microseconds(200));
    }

    void send(void* stream, const char* data, std::size_t bytes, int to) {
        queue(stream, [=, file = file_of(rank, to, sent_to[to]++)] {
            std::ofstream(file + "~").write(data, static_cast<std::streamsize>(bytes));
            std::rename((file + "~").c_str(), file.c_str());
        });
    }

    void receive(void* stream, char* data, std::size_t bytes, int from) {
        queue(stream, [=, this, file = file_of(from, rank, received_from[from]++)] {
            wait_for(file);
            std::ifstream(file).read(data, static_cast<std::streamsize>(bytes));
            std::remove(file.c_str());
        });
    }

    // Returns every rank's bytes, one rank's after another's.
    char* gather(void* stream, const void* mine, std::size_t bytes) {
        char *sent = host_room(stream, bytes), *all = host_room(stream, bytes * size);
        copy(stream, sent, mine, bytes);
        for (int other = 0; other < size; ++other) send(stream, sent, bytes, other);
        for (int other = 0; other < size; ++other) receive(stream, all + other * bytes, bytes, other);
        return all;
    }

    void make_trouble(void* stream) {
        if (has_trouble("error")) has_error = true;
        if (has_trouble("call")) wait_for("");
        if (has_error || has_trouble("stream")) queue(stream, [this] { wait_for(""); });
    }
};

struct Id {
    char prefix[128];
};

// Put off to the end of their group, so that all sends go first.
thread_local std::vector<std::function<void()>> receives;

}  // namespace

extern "C" {

int stand_in_starts() { return starts; }
int stand_in_running() { return running; }

int ncclGetUniqueId(Id* id) {
    static std::atomic<int> made = 0;
    stall_if("id");
    std::snprintf(id->prefix, sizeof id->prefix, "%s/%d-%d", std::getenv("NCCL_STAND_IN_FOLDER"), getpid(),
                  made++);
    return 0;
}

int ncclCommInitRank(Ranks** ranks, int size, Id id, int rank) {
    ++starts;
    stall_if("start");
    if (has_trouble("refusal")) return system_error;
    *ranks = new Ranks{id.prefix, rank, size};
    (*ranks)->gather(nullptr, &rank, sizeof rank);
    ++running;
    return 0;
}

int ncclCommAbort(Ranks* ranks) {
    ranks->aborted = true;
    --running;
    return 0;
}

int ncclCommGetAsyncError(Ranks* ranks, int* status) {
    *status = ranks->has_error ? system_error : 0;
    return 0;
}

const char* ncclGetErrorString(int) { return "the network is down"; }

int ncclGroupStart() { return 0; }

int ncclGroupEnd() {
    for (const auto& receive : std::exchange(receives, {})) receive();
    return 0;
}

int ncclSend(const void* data, std::size_t bytes, int, int to, Ranks* ranks, void* stream) {
    ranks->make_trouble(stream);
    char* room = ranks->host_room(stream, bytes);
    copy(stream, room, data, bytes);
    ranks->send(stream, room, bytes, to);
    return 0;
}

int ncclRecv(void* data, std::size_t bytes, int, int from, Ranks* ranks, void* stream) {
    receives.emplace_back([=] {
        char* room = ranks->host_room(stream, bytes);
        ranks->receive(stream, room, bytes, from);
        copy(stream, data, room, bytes);
    });
    return 0;
}

int ncclAllReduce(const void* from, void* to, std::size_t count, int, int operation, Ranks* ranks,
                  void* stream) {
    ranks->make_trouble(stream);
    auto* all = reinterpret_cast<double*>(ranks->gather(stream, from, count * sizeof(double)));
    queue(stream, [=] {
        for (std::size_t k = count; k < count * ranks->size; ++k)
            all[k % count] =
                operation == by_maximum ? std::max(all[k % count], all[k]) : all[k % count] + all[k];
    });
    copy(stream, to, all, count * sizeof(double));
    return 0;
}
}

#pragma once

#include <string>

#include <dlfcn.h>

#include "kernels/nccl.hpp"

namespace krylith {

// The part of NCCL's interface that has been the same since 2.7. Each function returns 0 or an error's code.
struct NcclLibrary {
    static constexpr int of_bytes = 0, of_doubles = 8, by_sum = 0, by_maximum = 2;

    int (*get_unique_id)(Nccl::Id*);
    int (*init_rank)(void**, int, Nccl::Id, int);
    int (*abort)(void*);
    int (*get_async_error)(void*, int*);
    int (*group_start)();
    int (*group_end)();
    int (*send)(const void*, std::size_t, int, int, void*, void*);
    int (*receive)(void*, std::size_t, int, int, void*, void*);
    int (*all_reduce)(const void*, void*, std::size_t, int, int, void*, void*);
    const char* (*error_string)(int);
    std::string why_absent;

    NcclLibrary() {
        void* library = dlopen("libnccl.so.2", RTLD_NOW);
        const auto find = [&]<class Function>(Function& function, const char* name) {
            function = library != nullptr ? reinterpret_cast<Function>(dlsym(library, name)) : nullptr;
            if (function == nullptr && why_absent.empty()) why_absent = dlerror();
        };
        find(get_unique_id, "ncclGetUniqueId");
        find(init_rank, "ncclCommInitRank");
        find(abort, "ncclCommAbort");
        find(get_async_error, "ncclCommGetAsyncError");
        find(group_start, "ncclGroupStart");
        find(group_end, "ncclGroupEnd");
        find(send, "ncclSend");
        find(receive, "ncclRecv");
        find(all_reduce, "ncclAllReduce");
        find(error_string, "ncclGetErrorString");
    }
};

inline const NcclLibrary& nccl() {
    static const NcclLibrary library;
    return library;
}

}  // namespace krylith

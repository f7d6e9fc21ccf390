#include "kernels/cpu/memory.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/array.hpp"
#include "kernels/cpu/page_pool.hpp"
#include "kernels/huge_pages.hpp"
#include "kernels/portable/hash.hpp"
#include "tests/support/support.hpp"

namespace krylith::test {
namespace {

TEST(HostMemory, IsTheLeastThatAnyControlGroupLeaves) {
    const ScratchFolder root;
    for (const char* folder : {"proc/self", "sys/fs/cgroup/job/step", "sys/fs/cgroup/memory/old"})
        std::filesystem::create_directories(root.path(folder));
    root.write("proc/meminfo", "MemTotal: 99 kB\nMemAvailable: 50 kB\n");
    EXPECT_EQ(cpu::bytes_available(root.path("")), 50 * 1024);
    root.write("proc/self/cgroup", "0::/job/step\n");
    root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
    root.write("sys/fs/cgroup/job/memory.max", "9000\n");
    root.write("sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 7000\n");
    EXPECT_EQ(cpu::bytes_available(root.path("")), 8000);
    root.write("proc/self/cgroup", "5:cpu:/job\n4:memory:/old\n");
    root.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "700\n");
    EXPECT_EQ(cpu::bytes_available(root.path("")), 700);
}

using LargeCopies = OnEachDevice;
INSTANTIATE_TEST_SUITE_P(, LargeCopies, testing::Values(true), device_name);

TEST_P(LargeCopies, ArriveWholeOnAnyNumberOfThreads) {
    for (const int threads : {2, 5, 20})
        for (const std::size_t count : {1U << 20, (1U << 20) + 1, 20'000'003U}) {
            const Device gpu = Device::gpu(0, threads);
            std::vector<Index> values(count);
            std::iota(values.begin(), values.end(), threads);
            const Array<Index> there = to_device(gpu, values);
            EXPECT_EQ(value_at(gpu, there.data() + count - 1), values.back());
            EXPECT_TRUE(to_host(gpu, there) == values) << threads << " threads, " << count << " values";
        }
}

TEST(PagePool, SplitsAndJoinsWhatWasFreed) {
    cpu::PagePool pool;
    auto* whole = static_cast<char*>(pool.allocate(3 * huge_page_bytes));
    pool.release(whole, 3 * huge_page_bytes);
    for (const std::size_t k : {0, 1, 2})
        EXPECT_EQ(pool.allocate(huge_page_bytes - k), whole + k * huge_page_bytes);
    for (const std::size_t k : {2, 0, 1}) pool.release(whole + k * huge_page_bytes, huge_page_bytes - k);
    EXPECT_EQ(pool.allocate(3 * huge_page_bytes), whole);
    pool.release(whole, 3 * huge_page_bytes);
    EXPECT_EQ(pool.allocate(std::size_t{1} << 60), nullptr);
    EXPECT_EQ(pool.spare_bytes(), 0);
}

TEST(PagePool, LendsNoPageTwiceAndHoldsNoMoreThanItsPeak) {
    cpu::PagePool pool;
    std::vector<std::span<char>> lent(8);
    std::size_t in_use = 0, peak = 0;
    for (std::uint64_t step = 0; step < 400; ++step) {
        std::span<char>& slot = lent[scramble(step) % lent.size()];
        const std::size_t bytes =
            slot.empty() && step < 300 ? (1 + scramble(~step) % 9) * huge_page_bytes : 0;
        if (!slot.empty()) pool.release(slot.data(), slot.size());
        peak = std::max(peak, in_use += bytes - slot.size());
        slot = {bytes > 0 ? static_cast<char*>(pool.allocate(bytes)) : nullptr, bytes};
        EXPECT_LE(in_use + pool.spare_bytes(), peak);
        for (const std::span<char>& other : lent)
            if (&other != &slot && !slot.empty()) {
                EXPECT_TRUE(other.end() <= slot.begin() || slot.end() <= other.begin());
            }
    }
    EXPECT_GT(pool.spare_bytes(), 0);
}

}  // namespace
}  // namespace krylith::test

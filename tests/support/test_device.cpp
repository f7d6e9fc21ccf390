#include "tests/support/test_device.hpp"

#include <algorithm>
#include <limits>
#include <memory>

namespace krylith::test {
namespace {

class TestAllocator final : public Allocator {
public:
    explicit TestAllocator(const Device& real) : real_(real) {}

    void* allocate(std::size_t bytes, Memory memory) override {
        if (in_use_ + counted(bytes, memory) > limit) return nullptr;
        void* pointer = real_.allocator().allocate(bytes, memory);
        if (pointer == nullptr) return nullptr;
        in_use_ += counted(bytes, memory);
        if (poison) {
            real_.set_bytes(pointer, 0xff, bytes);
            real_.wait();
        }
        return pointer;
    }

    void release(void* pointer, std::size_t bytes, Memory memory) noexcept override {
        in_use_ -= counted(bytes, memory);
        real_.allocator().release(pointer, bytes, memory);
    }

    std::size_t bytes_available() const override {
        return std::min(limit - std::min(limit, in_use_), real_.bytes_available());
    }

    void give_back_spare() noexcept override { real_.give_back_spare(); }

    std::size_t limit = std::numeric_limits<std::size_t>::max();
    bool poison = false;

private:
    static std::size_t counted(std::size_t bytes, Memory memory) {
        return memory == Memory::pinned ? 0 : bytes;
    }

    Device real_;
    std::size_t in_use_ = 0;
};

TestAllocator& allocator_of(const TestDevice& device) {
    return dynamic_cast<TestAllocator&>(device.allocator());
}

}  // namespace

TestDevice::TestDevice(const Device& real)
    : Device(real.with_allocator(std::make_shared<TestAllocator>(real))) {}

void TestDevice::limit_memory(std::size_t bytes) const { allocator_of(*this).limit = bytes; }

void TestDevice::poison_allocations(bool poison) const { allocator_of(*this).poison = poison; }

}  // namespace krylith::test

// A shared library with the clock and the memory array of the Verilated accelerator and harness.
#include <cstring>
#include <memory>

#include "Model.h"
#if TRACING
#include "verilated_vcd_c.h"
#endif

#define EXPORT extern "C" __attribute__((visibility("default")))

#if TRACING
struct TraceBuffer : VerilatedVcdFile {
    std::string text;
    bool open(const std::string&) override { return true; }
    void close() override {}
    ssize_t write(const char* data, ssize_t size) override { return text.append(data, size), size; }
};
#endif

struct Testbench {
    VerilatedContext context;
    std::unique_ptr<Model> top;
    uint64_t cycle = 0;
    std::string taken_trace;
#if TRACING
    TraceBuffer buffer;
    std::unique_ptr<VerilatedVcdC> trace;
    uint64_t first_cycle, last_cycle;
#endif
};

static thread_local uint64_t power_up_seed;

// The finaliser of SplitMix64, applied to the seed and the position.
uint64_t get_power_up_bits(uint32_t key, uint32_t word) {
    uint64_t bits = power_up_seed * 0x9E3779B97F4A7C15 + (uint64_t{key} << 32 | word);
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return power_up_seed ? bits ^ bits >> 31 : 0;
}

static void serve_memory(Model& top, uint8_t* memory) {
    constexpr size_t bytes = sizeof top.storage_read_data;
    if (top.storage_write) {
        uint8_t* word = memory + bytes * top.storage_write_address;
        const auto* data = reinterpret_cast<const uint8_t*>(&top.storage_write_data);
        for (size_t index = 0; index < bytes; ++index) {
            if (uint64_t{top.storage_write_strobes} >> index & 1) word[index] = data[index];
        }
    }
    if (top.storage_read) {
        std::memcpy(&top.storage_read_data, memory + bytes * top.storage_read_address, bytes);
    }
}

static void simulate_cycle(Testbench& bench) {
    Model& top = *bench.top;
#if OPTIMIZED
    top.clk = !top.clk;  // The optimised design takes a step on either edge.
    top.eval();
#else
    for (int level = 0; level < 2; ++level) {
        top.clk = level;
        top.eval();
#if TRACING
        if (bench.first_cycle <= bench.cycle && bench.cycle <= bench.last_cycle) {
            bench.trace->dump((2 * bench.cycle + level) * PERIOD_NS / 2);
        }
#endif
    }
#endif
}

// A `seed` of 0 powers the registers up at zero, and any other at random.
EXPORT Testbench* create_testbench(uint64_t seed, uint64_t first_cycle, uint64_t last_cycle) {
    power_up_seed = seed;
    auto* bench = new Testbench;
    Verilated::threadContextp(&bench->context);
    bench->context.threads(1);
    bench->context.traceEverOn(TRACING);
    bench->top = std::make_unique<Model>(&bench->context);
#if TRACING
    bench->first_cycle = first_cycle;
    bench->last_cycle = last_cycle;
    bench->trace = std::make_unique<VerilatedVcdC>(&bench->buffer);
    bench->top->trace(bench->trace.get(), 99);
    bench->trace->set_time_resolution("1ns");
    bench->trace->dumpvars(99, "TOP.top.accelerator");
    bench->trace->open("trace.vcd");
#endif
    bench->top->clk = 0;
    bench->top->eval();
    return bench;
}

// Simulates until `response_valid` is high, for at most `max_cycles`. Returns the current cycle.
EXPORT uint64_t advance_testbench(Testbench* bench, const uint64_t* inputs, uint64_t* outputs,
                                  uint8_t* memory, uint64_t max_cycles) {
    Verilated::threadContextp(&bench->context);
    Model& top = *bench->top;
#define APPLY(name) top.name = *inputs++;
    EACH_INPUT(APPLY)
    while (max_cycles--) {
        simulate_cycle(*bench);
        if (++bench->cycle < RESET_CYCLES) continue;
        serve_memory(top, memory);
        if (top.response_valid) break;
    }
#define SAMPLE(name) *outputs++ = top.name;
    EACH_OUTPUT(SAMPLE)
    return bench->cycle;
}

// The VCD text written since the last call.
EXPORT const char* take_trace(Testbench* bench) {
#if TRACING
    bench->trace->flush();
    bench->taken_trace.clear();
    bench->taken_trace.swap(bench->buffer.text);
#endif
    return bench->taken_trace.c_str();
}

EXPORT void destroy_testbench(Testbench* bench) {
    Verilated::threadContextp(&bench->context);
    delete bench;
}

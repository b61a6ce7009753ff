// system MAX_CYCLES [ADDRESS FILE]...: loads the files, then runs until the firmware exits.
#include <cstdio>
#include <cstdlib>

#include "Vsystem.h"
#include "verilated.h"

int main(int argument_count, char **arguments) {
    Verilated::randReset(2);  // Registers and memories power up with random contents.
    Verilated::randSeed(1);
    Vsystem system;
    auto tick = [&] {
        system.clk = 0;
        system.eval();
        system.clk = 1;
        system.eval();
    };
    std::setvbuf(stdout, nullptr, _IOLBF, 0);

    system.load_valid = 1;
    system.load_address = 0;
    tick();
    for (int index = 2; index + 1 < argument_count; index += 2) {
        system.load_address = std::atoi(arguments[index]);
        FILE *file = std::fopen(arguments[index + 1], "rb");
        for (; std::fread(&system.load_data, 1, 4, file); system.load_address += 4) tick();
        std::fclose(file);
    }
    system.load_valid = 0;

    for (auto cycles = std::atoll(arguments[1]); cycles > 0; cycles--) {
        tick();
        if (system.host_print_valid) std::putchar(system.host_data);
        if (system.host_exit_valid) return system.host_data;
        if (system.trap) break;
    }
    std::puts(system.trap ? "error: the processor trapped" : "error: the firmware timed out");
    return 1;
}

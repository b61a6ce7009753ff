// Clocks operand pairs from standard input through the module, and writes its four results.
#include <cstdint>
#include <cstdio>

#include "Vfloat_operators.h"

int main() {
  Vfloat_operators top;
  uint32_t operands[2];
  while (std::fread(operands, sizeof operands, 1, stdin) == 1) {
    top.a = operands[0];
    top.b = operands[1];
    top.clk = 0;
    top.eval();
    top.clk = 1;
    top.eval();
    const uint32_t results[] = {top.total, top.products_0, top.products_1, top.products_2};
    std::fwrite(results, sizeof results, 1, stdout);
  }
}

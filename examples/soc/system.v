// Ports of the same name are connected.
module system (
  input clk, load_valid,
  input [31:0] load_address, load_data,
  output host_print_valid, host_exit_valid, trap,
  output [7:0] host_data
);
  wire irq;
  {{wires}}

  // The accelerator's interrupt is level-sensitive, so the processor must not latch it.
  picorv32 #(
    .BARREL_SHIFTER(1), .ENABLE_FAST_MUL(1), .ENABLE_DIV(1), .ENABLE_IRQ(1),
    .LATCHED_IRQ(~(32'd1 << {{irq_line}}))
  ) processor (
    .clk, .resetn, .trap, .irq({31'd0, irq} << {{irq_line}}),
    .mem_valid, .mem_ready, .mem_addr, .mem_wdata, .mem_wstrb, .mem_rdata
  );
  fabric fabric (.*);
  accelerator accelerator (.*);
endmodule

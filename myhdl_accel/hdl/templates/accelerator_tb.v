// Runs the program in {{name}}_image.hex on {{name}}, then compares the memory with
// {{name}}_expected.hex. It prints PASS, or stops with a failure.
`timescale 1ns/10ps

module {{name}}_tb;
  localparam WORDS = {{words}}, BYTES = {{word_bytes}}, CYCLE_LIMIT = {{cycle_limit}};
  localparam NONE = {{none}}, READ_REGISTER = {{read_register}}, WRITE_REGISTER = {{write_register}}, WAIT_FOR_INTERRUPT = {{wait_for_interrupt}};

  reg clk = 0, power_up = 1;
  reg [8*BYTES-1:0] storage_read_data;
  reg [1:0] command_operation = NONE;
  reg [7:0] command_address = 0;
  reg [31:0] command_data = 0;
  {{wires}}

  {{settings}}

  {{accelerator}}

  {{harness}}

  reg [8*BYTES-1:0] memory[0:WORDS-1], expected[0:WORDS-1];
  integer index, cycle = 0;

  task tick;
    begin
      #{{half_period}} clk = 1;
      #{{half_period}} clk = 0;
      power_up = 0;
      command_operation = NONE;
      cycle = cycle + 1;
    end
  endtask

  // Gives the harness a command, and serves its memory until the response.
  task execute(input [1:0] operation, input [7:0] address, input [31:0] data);
    begin
      command_operation = operation;
      command_address = address;
      command_data = data;
      while (command_operation != NONE || response_valid === 1'b0) begin
        tick;
        if (storage_write)
          for (index = 0; index < BYTES; index = index + 1)
            if (storage_write_strobes[index] !== 1'b0)
              memory[storage_write_address][8*index+:8] = storage_write_data[8*index+:8];
        if (storage_read) storage_read_data = memory[storage_read_address];
        if (cycle > CYCLE_LIMIT) $fatal(1, "FAIL: no interrupt in %0d cycles", CYCLE_LIMIT);
      end
      if (response_faults !== 0 || response_valid !== 1'b1)
        $fatal(1, "FAIL: the harness reports faults %h", response_faults);
    end
  endtask

  initial begin
    $readmemh("{{name}}_image.hex", memory);
    $readmemh("{{name}}_expected.hex", expected);
    repeat ({{reset_cycles}}) tick;
    {{start_writes}}
    execute(WAIT_FOR_INTERRUPT, 0, 0);
    execute(READ_REGISTER, {{status_address}}, 0);
    if (response_data !== 0) $fatal(1, "FAIL: the status register is %h", response_data);
    execute(READ_REGISTER, {{cycles_address}}, 0);
    for (index = 0; index < WORDS; index = index + 1)
      if (memory[index] !== expected[index] || ^expected[index] === 1'bx)
        $fatal(1, "FAIL: word %0d is %h, not %h", index, memory[index], expected[index]);
    $display("PASS in %0d cycles", response_data);
    $finish;
  end
endmodule

// Sends {{name}} the transfers in {{name}}_held.hex and {{name}}_streamed.hex, with pauses on all
// three streams, and compares its results with {{name}}_expected.hex. Above its data, each line
// has a digit of sideband: is_unsigned, last and the tag, from bit 0. It prints PASS, or stops with a
// failure.
`timescale 1ns/10ps

module {{name}}_tb;
  localparam HELD = {{held}}, STREAMED = {{streamed}}, PARTS = {{parts}};
  localparam HELD_BITS = {{held_bits}}, STREAMED_BITS = {{streamed_bits}}, SUM_BITS = {{results_bits}};

  reg clk = 0, rst = {{reset_level}}, held_valid = 0, streamed_valid = 0, results_ready = 0;
  {{wires}}

  {{window}}

  {{engine}}

  reg [HELD_BITS+3:0] held[0:HELD-1];
  reg [STREAMED_BITS+3:0] streamed[0:STREAMED-1];
  reg [SUM_BITS+3:0] expected[0:STREAMED*PARTS-1];
  integer cycle = 0, loaded = 0, sent = 0, row = 0, results = 0;

  assign {held_last, held_is_unsigned, held_data} = held[loaded][HELD_BITS+1:0];
  assign {streamed_tag, streamed_last, streamed_is_unsigned, streamed_data} = streamed[sent];
  wire [SUM_BITS+3:0] expected_word = expected[row*PARTS+results_part];

  initial begin
    $readmemh("{{name}}_held.hex", held);
    $readmemh("{{name}}_streamed.hex", streamed);
    $readmemh("{{name}}_expected.hex", expected);
    forever #{{half_period}} clk = !clk;
  end

  always @(posedge clk) begin
    cycle <= cycle + 1;
    rst <= !{{reset_level}};
    if (cycle > 0) begin
      if (held_valid && held_ready) loaded <= loaded + 1;
      if (!held_valid || held_ready) held_valid <= loaded + held_valid < HELD && cycle % 7 != 0;
      if (streamed_valid && streamed_ready) sent <= sent + 1;
      if (!streamed_valid || streamed_ready)
        streamed_valid <= sent + streamed_valid < STREAMED && cycle % 11 != 0;
      results_ready <= cycle % 5 != 0;
      if (results_valid && results_ready) begin
        if (results_data !== expected_word[SUM_BITS-1:0] || ^expected_word === 1'bx)
          $fatal(1, "FAIL: transfer %0d gives %h, not %h", row, results_data, expected_word[SUM_BITS-1:0]);
        if (results_row_end !== ((results + 1) % PARTS == 0)
            || results_last !== (results_row_end && expected_word[SUM_BITS+1])
            || (results_last && results_tag !== expected_word[SUM_BITS+2+:2]))
          $fatal(1, "FAIL: transfer %0d gives the wrong sideband", row);
        results <= results + 1;
        row <= row + results_row_end;
      end
    end
    if (cycle == {{limit}}) $fatal(1, "FAIL: only %0d results came", results);
    if (row == STREAMED) begin
      $display("PASS in %0d cycles", cycle);
      $finish;
    end
  end
endmodule

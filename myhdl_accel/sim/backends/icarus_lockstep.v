// The converted accelerator gets the same inputs as the MyHDL model. `differs` has a bit for each
// output, set while that is undefined or is not what the model gives.
// MyHDL gives each of its own time units 1,000 steps of the finest precision, for its delta cycles.
`timescale 1ns/1ps

module lockstep;
  {{from_model}}
  {{outputs}}
  wire [{{count}}-1:0] differs;

  {{accelerator}}

  {{comparisons}}

  reg [63:0] first, last;
  initial begin
    $from_myhdl({{from_model_names}});
    $to_myhdl(differs);
    if ($value$plusargs("first=%d", first) && $value$plusargs("last=%d", last)) begin
      $dumpfile("{{trace}}");
      #(first * {{period}}) $dumpvars(0, accelerator);
      #((last + 1 - first) * {{period}} + 1) $dumpoff;
    end
  end
endmodule

// Applies a line of stimulus.txt per cycle, and writes the outputs just before each edge.
`timescale 1ns/10ps
module replay;
    parameter INPUT_BITS = 1, OUTPUT_BITS = 1;
    reg clk = 0;
    reg [INPUT_BITS-1:0] stimulus, line;
    wire [OUTPUT_BITS-1:0] response;
    integer source, sink;

    replayed device(.clk(clk), .stimulus(stimulus), .response(response));

    initial begin
        if ($test$plusargs("trace")) $dumpvars(0, device);
        source = $fopen("stimulus.txt", "r");
        sink = $fopen("verilog.txt", "w");
        while ($fscanf(source, "%b\n", line) == 1) begin
            #1 stimulus = line;
            clk = 0;
            #1 $fdisplay(sink, "%b", response);
            clk = 1;
        end
        $fclose(sink);
        $finish;
    end
endmodule

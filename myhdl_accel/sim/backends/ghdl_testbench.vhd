-- For each line of input values on standard input, simulates a cycle and prints the outputs.
library ieee;
use ieee.std_logic_1164.all;
use std.textio.all;

entity testbench is
end entity;

architecture pipe of testbench is
  signal clk : std_logic := '0';
  {{wires}}
begin
  {{accelerator}}

  {{harness}}

  process
    variable request : line;
    {{variables}}
  begin
    while not endfile(input) loop
      readline(input, request);
      {{read_inputs}}
      wait for {{half_period}} ns;
      clk <= '1';
      wait for {{half_period}} ns;
      clk <= '0';
      write(output, "{{prefix}}" & {{outputs}} & LF);
      flush(output);
    end loop;
    wait;
  end process;
end architecture;

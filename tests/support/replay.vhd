-- Applies a line of stimulus.txt per cycle, and writes the outputs just before each edge.
library ieee;
use ieee.std_logic_1164.all;
use std.textio.all;

entity replay is
    generic (INPUT_BITS, OUTPUT_BITS : positive);
end entity;

architecture bench of replay is
    signal clk : std_logic := '0';
    signal stimulus : std_logic_vector(INPUT_BITS - 1 downto 0);
    signal response : std_logic_vector(OUTPUT_BITS - 1 downto 0);
begin
    device : entity work.replayed port map (clk => clk, stimulus => stimulus, response => response);

    process
        file source : text open read_mode is "stimulus.txt";
        file sink : text open write_mode is "vhdl.txt";
        variable row : line;
        variable word : std_logic_vector(stimulus'range);
    begin
        while not endfile(source) loop
            readline(source, row);
            read(row, word);
            stimulus <= word;
            clk <= '0';
            wait for 1 ns;
            write(row, response);
            writeline(sink, row);
            clk <= '1';
            wait for 1 ns;
        end loop;
        file_close(sink);
        wait;
    end process;
end architecture;

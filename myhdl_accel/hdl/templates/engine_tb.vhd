-- Sends {{name}} the transfers in {{name}}_held.hex and {{name}}_streamed.hex, with pauses on all
-- three streams, and compares its results with {{name}}_expected.hex. Above its data, each line
-- has a digit of sideband: is_unsigned, last and the tag, from bit 0. It prints PASS, or stops with a
-- failure.
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use std.textio.all;

entity {{name}}_tb is
end entity;

architecture bench of {{name}}_tb is
  constant parts : natural := {{parts}};
  constant sum_bits : natural := {{results_bits}};
  type words is array (natural range <>) of std_logic_vector;

  signal clk, held_valid, streamed_valid, results_ready : std_logic := '0';
  signal rst : std_logic := '{{reset_level}}';
  {{wires}}
begin
  {{window}}

  {{engine}}

  process
    variable held : words(0 to {{held}} - 1)({{held_bits}} + 3 downto 0);
    variable streamed : words(0 to {{streamed}} - 1)({{streamed_bits}} + 3 downto 0);
    variable expected : words(0 to {{streamed}} * parts - 1)(sum_bits + 3 downto 0);
    variable expected_word : std_logic_vector(sum_bits + 3 downto 0);
    variable cycle, loaded, sent, row, results : natural := 0;

    procedure load(path : string; target : out words) is
      file hex : text open read_mode is path;
      variable text_line : line;
    begin
      for index in target'range loop
        readline(hex, text_line);
        hread(text_line, target(index));
      end loop;
    end procedure;

    procedure tick is
    begin
      clk <= '0';
      wait for {{half_period}} ns;
      clk <= '1';
      wait until clk = '1';
    end procedure;
  begin
    load("{{name}}_held.hex", held);
    load("{{name}}_streamed.hex", streamed);
    load("{{name}}_expected.hex", expected);
    while row < streamed'length loop
      tick;
      if cycle = 0 then
        rst <= not rst;
      else
        loaded := loaded + 1 when held_valid and held_ready;
        if not held_valid or held_ready then
          held_valid <= '1' when loaded < held'length and cycle mod 7 /= 0 else '0';
        end if;
        if loaded < held'length then
          held_data <= held(loaded)(held_data'range);
          held_is_unsigned <= held(loaded)(held_data'length);
          held_last <= held(loaded)(held_data'length + 1);
        end if;
        sent := sent + 1 when streamed_valid and streamed_ready;
        if not streamed_valid or streamed_ready then
          streamed_valid <= '1' when sent < streamed'length and cycle mod 11 /= 0 else '0';
        end if;
        if sent < streamed'length then
          streamed_data <= streamed(sent)(streamed_data'range);
          streamed_is_unsigned <= streamed(sent)(streamed_data'length);
          streamed_last <= streamed(sent)(streamed_data'length + 1);
          streamed_tag <= streamed(sent)(streamed_data'length + 3 downto streamed_data'length + 2);
        end if;
        results_ready <= '1' when cycle mod 5 /= 0 else '0';
        if results_valid and results_ready then
          expected_word := expected(row * parts + to_integer(unsigned(results_part)));
          results := results + 1;
          assert results_data = expected_word(results_data'range)
            report "FAIL: transfer " & to_string(row) & " gives " & to_hstring(results_data)
              & ", not " & to_hstring(expected_word(results_data'range)) severity failure;
          assert (results_row_end = '1') = (results mod parts = 0)
            and results_last = (results_row_end and expected_word(sum_bits + 1))
            and (results_last = '0' or results_tag = expected_word(sum_bits + 3 downto sum_bits + 2))
            report "FAIL: transfer " & to_string(row) & " gives the wrong sideband" severity failure;
          row := row + 1 when results_row_end;
        end if;
      end if;
      assert cycle < {{limit}}
        report "FAIL: only " & to_string(results) & " results came" severity failure;
      cycle := cycle + 1;
      wait for {{half_period}} ns;
    end loop;
    write(output, "PASS in " & to_string(cycle) & " cycles" & LF);
    wait;
  end process;
end architecture;

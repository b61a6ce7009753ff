-- Runs the program in {{name}}_image.hex on {{name}}, then compares the memory with
-- {{name}}_expected.hex. It prints PASS, or stops with a failure.
library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use std.textio.all;

entity {{name}}_tb is
end entity;

architecture bench of {{name}}_tb is
  constant CYCLE_LIMIT : natural := {{cycle_limit}};
  constant NONE : natural := {{none}};
  constant READ_REGISTER : natural := {{read_register}};
  constant WRITE_REGISTER : natural := {{write_register}};
  constant WAIT_FOR_INTERRUPT : natural := {{wait_for_interrupt}};

  signal clk : std_logic := '0';
  signal power_up : std_logic := '1';
  signal storage_read_data : std_logic_vector(8 * {{word_bytes}} - 1 downto 0);
  signal command_operation : std_logic_vector(1 downto 0) := (others => '0');
  signal command_address : std_logic_vector(7 downto 0) := (others => '0');
  signal command_data : std_logic_vector(31 downto 0) := (others => '0');
  {{wires}}
begin
  {{settings}}

  {{accelerator}}

  {{harness}}

  process
    type words is array (0 to {{words}} - 1) of std_logic_vector(storage_read_data'range);
    type words_access is access words;
    variable memory, expected : words_access;
    variable text_line : line;
    variable cycle : natural := 0;
    file hex : text;

    procedure load(path : string; target : out words_access) is
      variable loaded : words_access := new words;
    begin
      file_open(hex, path, read_mode);
      for index in words'range loop
        readline(hex, text_line);
        hread(text_line, loaded(index));
      end loop;
      file_close(hex);
      target := loaded;
    end procedure;

    procedure tick is
    begin
      wait for {{half_period}} ns;
      clk <= '1';
      wait for {{half_period}} ns;
      clk <= '0';
      power_up <= '0';
      command_operation <= std_logic_vector(to_unsigned(NONE, 2));
      cycle := cycle + 1;
    end procedure;

    -- Gives the harness a command, and serves its memory until the response.
    procedure execute(operation, address : natural; data : std_logic_vector := x"00000000") is
    begin
      command_operation <= std_logic_vector(to_unsigned(operation, 2));
      command_address <= std_logic_vector(to_unsigned(address, 8));
      command_data <= data;
      loop
        tick;
        if storage_write = '1' then
          for index in storage_write_strobes'range loop
            if storage_write_strobes(index) /= '0' then
              memory(to_integer(unsigned(storage_write_address)))(8 * index + 7 downto 8 * index) :=
                storage_write_data(8 * index + 7 downto 8 * index);
            end if;
          end loop;
        end if;
        if storage_read = '1' then
          storage_read_data <= memory(to_integer(unsigned(storage_read_address)));
        end if;
        assert cycle <= CYCLE_LIMIT
          report "FAIL: no interrupt in " & to_string(CYCLE_LIMIT) & " cycles" severity failure;
        exit when response_valid /= '0';
      end loop;
      assert (or response_faults) = '0' and response_valid = '1'
        report "FAIL: the harness reports faults " & to_hstring(response_faults) severity failure;
    end procedure;
  begin
    load("{{name}}_image.hex", memory);
    load("{{name}}_expected.hex", expected);
    while cycle < {{reset_cycles}} loop
      tick;
    end loop;
    {{start_writes}}
    execute(WAIT_FOR_INTERRUPT, 0);
    execute(READ_REGISTER, {{status_address}});
    assert response_data = x"00000000"
      report "FAIL: the status register is " & to_hstring(response_data) severity failure;
    execute(READ_REGISTER, {{cycles_address}});
    for index in words'range loop
      assert memory(index) = expected(index)
        report "FAIL: word " & to_string(index) & " is " & to_hstring(memory(index)) & ", not "
          & to_hstring(expected(index)) severity failure;
    end loop;
    write(output, "PASS in " & to_string(to_integer(unsigned(response_data))) & " cycles" & LF);
    wait;
  end process;
end architecture;

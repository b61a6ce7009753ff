import json
import struct
from dataclasses import replace

import pytest
from litedram.init import get_sdram_phy_py_header
from litex.soc.integration.builder import Builder
from litex.soc.integration.export import get_csr_json
from litex_boards.targets import gsd_orangecrab, radiona_ulx3s

from myhdl_accel import InputError
from myhdl_accel.litex.core import add_accelerator
from myhdl_accel.litex.gateware import silence_litex
from myhdl_accel.spec.litex_system import DESCRIPTION_HEADER_BYTES, SystemDescription
from tests.support.designs import TINY

NO_PROCESSOR = {"cpu_type": None, "with_uart": False}


@pytest.fixture(autouse=True)
def _silence_litex():
    with silence_litex():
        yield


def read_description(core):
    content = struct.pack(f"<{len(core.rom.mem.init)}I", *core.rom.mem.init)
    return SystemDescription.decode(content[DESCRIPTION_HEADER_BYTES:].rstrip(b"\0"))


def test_dram_initialisation_is_that_of_litedram():
    soc = radiona_ulx3s.BaseSoC(**NO_PROCESSOR)
    core = add_accelerator(soc, TINY, initialize_dram=True)
    soc.finalize()
    csrs = json.loads(get_csr_json(soc.csr_regions, soc.constants))["csr_registers"]
    names = {csr["addr"]: name.removeprefix("sdram_dfii_") for name, csr in csrs.items()}
    registers, steps = {}, []
    for address, value in read_description(core).dram_init_writes:
        registers[name := names[address]] = value
        if name in ("control", "pi0_command_issue"):
            flags = value if name == "control" else registers["pi0_command"]
            steps.append((registers["pi0_address"], registers["pi0_baddress"], flags))
    settings, header = soc.sdram.controller.settings, {}
    exec(get_sdram_phy_py_header(settings.phy, settings.timing), header)
    assert steps[:-1] == [step[1:4] for step in header["init_sequence"]]
    assert registers["control"] == header["dfii_control_sel"]


def test_core_joins_a_ddr3_system_that_litex_builds(tmp_path):
    """The design has a narrow address, a low reset, and a bus that is narrower than the DRAM's."""
    soc = gsd_orangecrab.BaseSoC(**NO_PROCESSOR)
    design = replace(TINY, address_bits=20, reset_active_low=True)
    with pytest.raises(InputError, match="DDR3 must be calibrated"):
        add_accelerator(soc, design, initialize_dram=True)
    core = add_accelerator(soc, design, "npu", origin=0xB000_0000)
    Builder(soc, output_dir=tmp_path).build(build_name="top", run=False)

    description = read_description(core)
    assert (description.memory_bus_address, description.memory_bytes) == (0, 1 << 20)
    assert (description.cache_bytes, description.dram_init_writes) == (8192, [])
    assert "NPU_BASE 0xb0000000" in (tmp_path / "software/include/generated/mem.h").read_text()
    assert "module npu" in (tmp_path / "gateware/npu.v").read_text()
    assert ".rst((~sys_rst))" in (tmp_path / "gateware/top.v").read_text().replace(" ", "")


def test_unsuitable_arguments_are_refused():
    soc = radiona_ulx3s.BaseSoC(integrated_main_ram_size=4096, **NO_PROCESSOR)
    with pytest.raises(InputError, match="call add_sdram"):
        add_accelerator(soc, TINY)
    with pytest.raises(InputError, match="name must be a letter"):
        add_accelerator(soc, TINY, "a; endmodule")

"""Addresses of a finalised LiteX system's control and status registers (CSRs)."""

from typing import Any

from litedram.init import get_sdram_phy_init_sequence

CSR_BITS = 32


def get_csr_address(soc: Any, module_name: str, csr_name: str) -> int:
    region = soc.csr.regions[module_name]
    names = [part.name for csr in region.obj for part in _list_words(csr)]
    return int(region.origin + CSR_BITS // 8 * names.index(csr_name))


def _list_words(csr: Any) -> list[Any]:
    return [csr] * -(-csr.size // CSR_BITS)


def list_dram_init_writes(soc: Any) -> list[tuple[int, int]]:
    """The CSR writes with which LiteX's BIOS would initialise an SDR SDRAM."""
    settings, injector = soc.sdram.controller.settings, soc.sdram.dfii
    sequence, _ = get_sdram_phy_init_sequence(settings.phy, settings.timing)
    writes = []
    for _, address, bank, flags, _ in sequence:
        writes += [("pi0_address", address), ("pi0_baddress", bank)]
        # `flags` is C, such as "DFII_COMMAND_RAS|DFII_COMMAND_CS".
        fields = [flag.split("_", 2)[2].lower() for flag in flags.split("|")]
        if flags.startswith("DFII_CONTROL"):
            writes.append(("control", _encode_fields(injector._control, fields)))
        else:
            command = _encode_fields(injector.pi0._command, fields)
            writes += [("pi0_command", command), ("pi0_command_issue", 1)]
    writes.append(("control", _encode_fields(injector._control, ["sel"])))
    return [(get_csr_address(soc, "sdram", f"dfii_{name}"), value) for name, value in writes]


def _encode_fields(csr: Any, names: list[str]) -> int:
    return sum(1 << getattr(csr.fields, name).offset for name in names)

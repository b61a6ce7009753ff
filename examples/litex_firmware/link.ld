/* The code is at the reset address in the DRAM. The symbols are those that LiteX's crt0.S uses. */
INCLUDE generated/regions.ld
ENTRY(_start)

SECTIONS {
    .text : { KEEP(crt0.o(.text)) *(.text* .rodata* .srodata*) . = ALIGN(4); } > main_ram
    .data : { _fdata = .; *(.data* .sdata*) . = ALIGN(4); _edata = .; } > sram AT > main_ram
    .bss (NOLOAD) : { _fbss = .; *(.bss* .sbss*) . = ALIGN(4); _ebss = .; } > sram AT > sram
    .dram DATA_ADDRESS (NOLOAD) : { *(.dram) } > main_ram
}

_fdata_rom = LOADADDR(.data);
_fstack = ORIGIN(sram) + LENGTH(sram);

/* PicoRV32 starts at 0. The firmware is in the RAM, with the stack at its top. */
SECTIONS {
    .text 0 : { KEEP(*(.start)) *(.text*) *(.rodata* .srodata*) *(.data* .sdata*) }
    .bss ALIGN(4) : { bss_start = .; *(.sbss* .bss* COMMON) . = ALIGN(4); bss_end = .; }
    ASSERT(bss_end + 0x2000 <= stack_top, "error: the firmware's data does not fit in the RAM")
}

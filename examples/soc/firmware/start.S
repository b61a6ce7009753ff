/* Reset, the interrupt entry, and PicoRV32's custom instructions as functions. */
#define CUSTOM(function, result, source) .insn r 0x0b, 0, function, result, source, x0
#define CALLER_SAVED ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7

    .section .start, "ax"
    .option norelax
    j reset

    .org 0x10
    addi sp, sp, -64
    .set offset, 0
    .irp register, CALLER_SAVED
    sw \register, offset(sp)
    .set offset, offset + 4
    .endr
    CUSTOM(0, a0, x1) /* getq: the pending interrupt lines */
    call on_interrupt
    .set offset, 0
    .irp register, CALLER_SAVED
    lw \register, offset(sp)
    .set offset, offset + 4
    .endr
    addi sp, sp, 64
    CUSTOM(2, x0, x0) /* retirq */

reset:
    la sp, stack_top
    la t0, bss_start
    la t1, bss_end
1:  sw zero, (t0)
    addi t0, t0, 4
    bltu t0, t1, 1b
    call main
    li t0, EXIT
    sw a0, (t0)

    .global mask_interrupts, wait_for_interrupt, set_timer
mask_interrupts:
    CUSTOM(3, a0, a0)
    ret
wait_for_interrupt:
    CUSTOM(4, a0, x0)
    ret
set_timer:
    CUSTOM(5, a0, a0)
    ret

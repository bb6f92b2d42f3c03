/* Where an Android program starts. The C library takes over at once:
 * __libc_init(the stack as the kernel left it, NULL, main, a table of destructors). */
    .text
    .globl _start
    .type _start, %function
_start:
#ifdef __aarch64__
    mov x0, sp
    mov x1, xzr
    adrp x2, main
    add x2, x2, :lo12:main
    adrp x3, empty_table
    add x3, x3, :lo12:empty_table
    mov x29, xzr /* ends the chain of frames */
    bl __libc_init
#else
    mov %rsp, %rdi
    xor %esi, %esi
    lea main(%rip), %rdx
    lea empty_table(%rip), %rcx
    xor %ebp, %ebp /* ends the chain of frames */
    and $-16, %rsp
    call __libc_init@PLT
#endif
    .size _start, . - _start

    .section .rodata
    .balign 8
empty_table:
    .zero 6 * 8

/* Marks the file as Android's, and gives the API level that it was built for. */
    .section .note.android.ident, "a", %note
    .balign 4
    .long 8 /* the size of the owner's name */
    .long 4 /* the size of the value */
    .long 1 /* the type */
    .asciz "Android"
    .long __ANDROID_API__

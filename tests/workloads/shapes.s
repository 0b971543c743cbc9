# Loops of known shape. Nothing here runs: made-up recordings point into it.
	.text
	.macro function name
	.p2align 6
	.globl \name
	.type \name, @function
\name:
	.endm

	function main
	ret
	.size main, .-main

	function rotated
	jmp 2f
rotated_top:
1:	add $1, %eax
2:	add %eax, %edx
	cmp %edi, %eax
rotated_latch:
	jne 1b
rotated_end:
	ret
	.size rotated, .-rotated

	function branchy
branchy_top:
	test $1, %edi
branchy_skip:
	jne branchy_join
	add $1, %eax
branchy_join:
	sub $1, %edi
branchy_latch:
	jne branchy_top
branchy_return:
	ret
	.size branchy, .-branchy

	function straddling
	.nops 56
straddling_top:
	add $1, %eax
	xor %eax, %edx
	add %edx, %ecx
	sub $1, %edi
	jne straddling_top
	ret
	.size straddling, .-straddling

	.section .note.GNU-stack, "", @progbits

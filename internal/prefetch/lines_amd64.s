//go:build !purego

#include "textflag.h"

// func lines(p unsafe.Pointer, set uint64)
TEXT ·lines(SB), NOSPLIT, $0-16
	MOVQ  p+0(FP), AX
	MOVQ  set+8(FP), BX
	TESTQ BX, BX
	JZ    done

next:
	// A processor without TZCNT runs it as BSF, which gives the same.
	TZCNTQ     BX, CX
	SHLQ       $6, CX
	PREFETCHT0 (AX)(CX*1)
	LEAQ       -1(BX), DX
	ANDQ       DX, BX
	JNZ        next

done:
	RET

// func span(p unsafe.Pointer, bytes uintptr)
TEXT ·span(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ bytes+8(FP), BX

next:
	PREFETCHT0 (AX)
	PREFETCHT0 64(AX)
	ADDQ       $128, AX
	SUBQ       $128, BX
	JGT        next
	RET

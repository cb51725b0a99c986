//go:build !purego

#include "textflag.h"

// func prefetchLines(p unsafe.Pointer, set uint64)
TEXT ·prefetchLines(SB), NOSPLIT, $0-16
	MOVQ  p+0(FP), AX
	MOVQ  set+8(FP), BX
	TESTQ BX, BX
	JZ    done

next:
	// An older processor runs TZCNT as BSF, which gives the same result when BX is not zero.
	TZCNTQ     BX, CX
	SHLQ       $6, CX
	PREFETCHT0 (AX)(CX*1)
	LEAQ       -1(BX), DX
	ANDQ       DX, BX
	JNZ        next

done:
	RET

// func prefetchRange(p unsafe.Pointer, bytes uintptr)
TEXT ·prefetchRange(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ bytes+8(FP), BX

next:
	PREFETCHT0 (AX)
	PREFETCHT0 64(AX)
	ADDQ       $128, AX
	SUBQ       $128, BX
	JGT        next
	RET

//go:build !purego

#include "textflag.h"

// func prefetchLines(p unsafe.Pointer, set uint64)
TEXT ·prefetchLines(SB), NOSPLIT, $0-16
	MOVD p+0(FP), R0
	MOVD set+8(FP), R1
	CBZ  R1, done

next:
	RBIT R1, R2
	CLZ  R2, R2
	ADD  R2<<6, R0, R2
	PRFM (R2), PLDL1KEEP
	SUB  $1, R1, R3
	AND  R3, R1, R1
	CBNZ R1, next

done:
	RET

// func prefetchRange(p unsafe.Pointer, bytes uintptr)
TEXT ·prefetchRange(SB), NOSPLIT, $0-16
	MOVD p+0(FP), R0
	MOVD bytes+8(FP), R1

next:
	PRFM (R0), PLDL1KEEP
	PRFM 64(R0), PLDL1KEEP
	ADD  $128, R0
	SUBS $128, R1
	BGT  next
	RET

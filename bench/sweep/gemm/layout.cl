// Kernels that bring a caller's matrices into the layout that gemm wants, and back. A routine that needs them
// defines WITH_LAYOUT.
#include "vectors.h"

#ifdef WITH_LAYOUT

// Copies a matrix with any leading dimension into one of whole tiles, with zeros around it.
__kernel void pad(const int rows, const int columns, const int leading, const __global real *restrict from,
                  const int padded_rows, __global real *to) {
  const int row = get_global_id(0), column = get_global_id(1);
  real value;
  SET_ZERO(value);
  if (row < rows && column < columns) value = from[column * leading + row];
  to[column * padded_rows + row] = value;
}

// The reverse.
__kernel void unpad(const int rows, const int columns, const int leading, __global real *to, const int padded_rows,
                    const __global real *restrict from) {
  const int row = get_global_id(0), column = get_global_id(1);
  if (row < rows && column < columns) to[column * leading + row] = from[column * padded_rows + row];
}

// Fills in a Hermitian or symmetric matrix of which only the lower triangle is stored.
__kernel void mirror(const int size, const int leading, const __global real *restrict from, __global real *to) {
  const int row = get_global_id(0), column = get_global_id(1);
  real value = from[min(row, column) * leading + max(row, column)];
  if (row < column) {
    CONJUGATE(value);
  } else if (row == column) {
    DROP_IMAGINARY(value);
  }
  to[column * size + row] = value;
}

// Each work-item transposes a square of VECTOR_M x VECTOR_M elements in its registers.
__kernel void transpose(const int rows, const int columns, const __global realM *restrict from, __global realM *to) {
  const int row = get_global_id(0), column = get_global_id(1);
  realM in[VECTOR_M], out[VECTOR_M];
#pragma unroll
  for (int i = 0; i < VECTOR_M; i++) in[i] = from[(column * VECTOR_M + i) * (rows / VECTOR_M) + row];
#if VECTOR_M == 1
  out[0] = in[0];
#elif VECTOR_M == 2
  out[0].x = in[0].x;
  out[0].y = in[1].x;
  out[1].x = in[0].y;
  out[1].y = in[1].y;
#elif VECTOR_M == 4
  out[0].x = in[0].x; out[0].y = in[1].x; out[0].z = in[2].x; out[0].w = in[3].x;
  out[1].x = in[0].y; out[1].y = in[1].y; out[1].z = in[2].y; out[1].w = in[3].y;
  out[2].x = in[0].z; out[2].y = in[1].z; out[2].z = in[2].z; out[2].w = in[3].z;
  out[3].x = in[0].w; out[3].y = in[1].w; out[3].z = in[2].w; out[3].w = in[3].w;
#elif VECTOR_M == 8
  out[0].s0 = in[0].s0; out[0].s1 = in[1].s0; out[0].s2 = in[2].s0; out[0].s3 = in[3].s0;
  out[0].s4 = in[4].s0; out[0].s5 = in[5].s0; out[0].s6 = in[6].s0; out[0].s7 = in[7].s0;
  out[1].s0 = in[0].s1; out[1].s1 = in[1].s1; out[1].s2 = in[2].s1; out[1].s3 = in[3].s1;
  out[1].s4 = in[4].s1; out[1].s5 = in[5].s1; out[1].s6 = in[6].s1; out[1].s7 = in[7].s1;
  out[2].s0 = in[0].s2; out[2].s1 = in[1].s2; out[2].s2 = in[2].s2; out[2].s3 = in[3].s2;
  out[2].s4 = in[4].s2; out[2].s5 = in[5].s2; out[2].s6 = in[6].s2; out[2].s7 = in[7].s2;
  out[3].s0 = in[0].s3; out[3].s1 = in[1].s3; out[3].s2 = in[2].s3; out[3].s3 = in[3].s3;
  out[3].s4 = in[4].s3; out[3].s5 = in[5].s3; out[3].s6 = in[6].s3; out[3].s7 = in[7].s3;
  out[4].s0 = in[0].s4; out[4].s1 = in[1].s4; out[4].s2 = in[2].s4; out[4].s3 = in[3].s4;
  out[4].s4 = in[4].s4; out[4].s5 = in[5].s4; out[4].s6 = in[6].s4; out[4].s7 = in[7].s4;
  out[5].s0 = in[0].s5; out[5].s1 = in[1].s5; out[5].s2 = in[2].s5; out[5].s3 = in[3].s5;
  out[5].s4 = in[4].s5; out[5].s5 = in[5].s5; out[5].s6 = in[6].s5; out[5].s7 = in[7].s5;
  out[6].s0 = in[0].s6; out[6].s1 = in[1].s6; out[6].s2 = in[2].s6; out[6].s3 = in[3].s6;
  out[6].s4 = in[4].s6; out[6].s5 = in[5].s6; out[6].s6 = in[6].s6; out[6].s7 = in[7].s6;
  out[7].s0 = in[0].s7; out[7].s1 = in[1].s7; out[7].s2 = in[2].s7; out[7].s3 = in[3].s7;
  out[7].s4 = in[4].s7; out[7].s5 = in[5].s7; out[7].s6 = in[6].s7; out[7].s7 = in[7].s7;
#elif VECTOR_M == 16
  out[0].s0 = in[0].s0; out[0].s1 = in[1].s0; out[0].s2 = in[2].s0; out[0].s3 = in[3].s0;
  out[0].s4 = in[4].s0; out[0].s5 = in[5].s0; out[0].s6 = in[6].s0; out[0].s7 = in[7].s0;
  out[0].s8 = in[8].s0; out[0].s9 = in[9].s0; out[0].sA = in[10].s0; out[0].sB = in[11].s0;
  out[0].sC = in[12].s0; out[0].sD = in[13].s0; out[0].sE = in[14].s0; out[0].sF = in[15].s0;
  out[1].s0 = in[0].s1; out[1].s1 = in[1].s1; out[1].s2 = in[2].s1; out[1].s3 = in[3].s1;
  out[1].s4 = in[4].s1; out[1].s5 = in[5].s1; out[1].s6 = in[6].s1; out[1].s7 = in[7].s1;
  out[1].s8 = in[8].s1; out[1].s9 = in[9].s1; out[1].sA = in[10].s1; out[1].sB = in[11].s1;
  out[1].sC = in[12].s1; out[1].sD = in[13].s1; out[1].sE = in[14].s1; out[1].sF = in[15].s1;
  out[2].s0 = in[0].s2; out[2].s1 = in[1].s2; out[2].s2 = in[2].s2; out[2].s3 = in[3].s2;
  out[2].s4 = in[4].s2; out[2].s5 = in[5].s2; out[2].s6 = in[6].s2; out[2].s7 = in[7].s2;
  out[2].s8 = in[8].s2; out[2].s9 = in[9].s2; out[2].sA = in[10].s2; out[2].sB = in[11].s2;
  out[2].sC = in[12].s2; out[2].sD = in[13].s2; out[2].sE = in[14].s2; out[2].sF = in[15].s2;
  out[3].s0 = in[0].s3; out[3].s1 = in[1].s3; out[3].s2 = in[2].s3; out[3].s3 = in[3].s3;
  out[3].s4 = in[4].s3; out[3].s5 = in[5].s3; out[3].s6 = in[6].s3; out[3].s7 = in[7].s3;
  out[3].s8 = in[8].s3; out[3].s9 = in[9].s3; out[3].sA = in[10].s3; out[3].sB = in[11].s3;
  out[3].sC = in[12].s3; out[3].sD = in[13].s3; out[3].sE = in[14].s3; out[3].sF = in[15].s3;
  out[4].s0 = in[0].s4; out[4].s1 = in[1].s4; out[4].s2 = in[2].s4; out[4].s3 = in[3].s4;
  out[4].s4 = in[4].s4; out[4].s5 = in[5].s4; out[4].s6 = in[6].s4; out[4].s7 = in[7].s4;
  out[4].s8 = in[8].s4; out[4].s9 = in[9].s4; out[4].sA = in[10].s4; out[4].sB = in[11].s4;
  out[4].sC = in[12].s4; out[4].sD = in[13].s4; out[4].sE = in[14].s4; out[4].sF = in[15].s4;
  out[5].s0 = in[0].s5; out[5].s1 = in[1].s5; out[5].s2 = in[2].s5; out[5].s3 = in[3].s5;
  out[5].s4 = in[4].s5; out[5].s5 = in[5].s5; out[5].s6 = in[6].s5; out[5].s7 = in[7].s5;
  out[5].s8 = in[8].s5; out[5].s9 = in[9].s5; out[5].sA = in[10].s5; out[5].sB = in[11].s5;
  out[5].sC = in[12].s5; out[5].sD = in[13].s5; out[5].sE = in[14].s5; out[5].sF = in[15].s5;
  out[6].s0 = in[0].s6; out[6].s1 = in[1].s6; out[6].s2 = in[2].s6; out[6].s3 = in[3].s6;
  out[6].s4 = in[4].s6; out[6].s5 = in[5].s6; out[6].s6 = in[6].s6; out[6].s7 = in[7].s6;
  out[6].s8 = in[8].s6; out[6].s9 = in[9].s6; out[6].sA = in[10].s6; out[6].sB = in[11].s6;
  out[6].sC = in[12].s6; out[6].sD = in[13].s6; out[6].sE = in[14].s6; out[6].sF = in[15].s6;
  out[7].s0 = in[0].s7; out[7].s1 = in[1].s7; out[7].s2 = in[2].s7; out[7].s3 = in[3].s7;
  out[7].s4 = in[4].s7; out[7].s5 = in[5].s7; out[7].s6 = in[6].s7; out[7].s7 = in[7].s7;
  out[7].s8 = in[8].s7; out[7].s9 = in[9].s7; out[7].sA = in[10].s7; out[7].sB = in[11].s7;
  out[7].sC = in[12].s7; out[7].sD = in[13].s7; out[7].sE = in[14].s7; out[7].sF = in[15].s7;
  out[8].s0 = in[0].s8; out[8].s1 = in[1].s8; out[8].s2 = in[2].s8; out[8].s3 = in[3].s8;
  out[8].s4 = in[4].s8; out[8].s5 = in[5].s8; out[8].s6 = in[6].s8; out[8].s7 = in[7].s8;
  out[8].s8 = in[8].s8; out[8].s9 = in[9].s8; out[8].sA = in[10].s8; out[8].sB = in[11].s8;
  out[8].sC = in[12].s8; out[8].sD = in[13].s8; out[8].sE = in[14].s8; out[8].sF = in[15].s8;
  out[9].s0 = in[0].s9; out[9].s1 = in[1].s9; out[9].s2 = in[2].s9; out[9].s3 = in[3].s9;
  out[9].s4 = in[4].s9; out[9].s5 = in[5].s9; out[9].s6 = in[6].s9; out[9].s7 = in[7].s9;
  out[9].s8 = in[8].s9; out[9].s9 = in[9].s9; out[9].sA = in[10].s9; out[9].sB = in[11].s9;
  out[9].sC = in[12].s9; out[9].sD = in[13].s9; out[9].sE = in[14].s9; out[9].sF = in[15].s9;
  out[10].s0 = in[0].sA; out[10].s1 = in[1].sA; out[10].s2 = in[2].sA; out[10].s3 = in[3].sA;
  out[10].s4 = in[4].sA; out[10].s5 = in[5].sA; out[10].s6 = in[6].sA; out[10].s7 = in[7].sA;
  out[10].s8 = in[8].sA; out[10].s9 = in[9].sA; out[10].sA = in[10].sA; out[10].sB = in[11].sA;
  out[10].sC = in[12].sA; out[10].sD = in[13].sA; out[10].sE = in[14].sA; out[10].sF = in[15].sA;
  out[11].s0 = in[0].sB; out[11].s1 = in[1].sB; out[11].s2 = in[2].sB; out[11].s3 = in[3].sB;
  out[11].s4 = in[4].sB; out[11].s5 = in[5].sB; out[11].s6 = in[6].sB; out[11].s7 = in[7].sB;
  out[11].s8 = in[8].sB; out[11].s9 = in[9].sB; out[11].sA = in[10].sB; out[11].sB = in[11].sB;
  out[11].sC = in[12].sB; out[11].sD = in[13].sB; out[11].sE = in[14].sB; out[11].sF = in[15].sB;
  out[12].s0 = in[0].sC; out[12].s1 = in[1].sC; out[12].s2 = in[2].sC; out[12].s3 = in[3].sC;
  out[12].s4 = in[4].sC; out[12].s5 = in[5].sC; out[12].s6 = in[6].sC; out[12].s7 = in[7].sC;
  out[12].s8 = in[8].sC; out[12].s9 = in[9].sC; out[12].sA = in[10].sC; out[12].sB = in[11].sC;
  out[12].sC = in[12].sC; out[12].sD = in[13].sC; out[12].sE = in[14].sC; out[12].sF = in[15].sC;
  out[13].s0 = in[0].sD; out[13].s1 = in[1].sD; out[13].s2 = in[2].sD; out[13].s3 = in[3].sD;
  out[13].s4 = in[4].sD; out[13].s5 = in[5].sD; out[13].s6 = in[6].sD; out[13].s7 = in[7].sD;
  out[13].s8 = in[8].sD; out[13].s9 = in[9].sD; out[13].sA = in[10].sD; out[13].sB = in[11].sD;
  out[13].sC = in[12].sD; out[13].sD = in[13].sD; out[13].sE = in[14].sD; out[13].sF = in[15].sD;
  out[14].s0 = in[0].sE; out[14].s1 = in[1].sE; out[14].s2 = in[2].sE; out[14].s3 = in[3].sE;
  out[14].s4 = in[4].sE; out[14].s5 = in[5].sE; out[14].s6 = in[6].sE; out[14].s7 = in[7].sE;
  out[14].s8 = in[8].sE; out[14].s9 = in[9].sE; out[14].sA = in[10].sE; out[14].sB = in[11].sE;
  out[14].sC = in[12].sE; out[14].sD = in[13].sE; out[14].sE = in[14].sE; out[14].sF = in[15].sE;
  out[15].s0 = in[0].sF; out[15].s1 = in[1].sF; out[15].s2 = in[2].sF; out[15].s3 = in[3].sF;
  out[15].s4 = in[4].sF; out[15].s5 = in[5].sF; out[15].s6 = in[6].sF; out[15].s7 = in[7].sF;
  out[15].s8 = in[8].sF; out[15].s9 = in[9].sF; out[15].sA = in[10].sF; out[15].sB = in[11].sF;
  out[15].sC = in[12].sF; out[15].sD = in[13].sF; out[15].sE = in[14].sF; out[15].sF = in[15].sF;
#endif
#pragma unroll
  for (int i = 0; i < VECTOR_M; i++) to[(row * VECTOR_M + i) * (columns / VECTOR_M) + column] = out[i];
}

#endif

#define TEN(x) x x x x x x x x x x
#define HUNDRED(x) TEN(TEN(x))

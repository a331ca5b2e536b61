-- Conjugate gradients for Poisson's equation on an n x n grid. Only the test of convergence waits for the device.
local cl = require "lucl"
local q, n, whole, steps = cl.queue(), math.tointeger(arg[1]) or 64, cl.whole, 0
local A = [[4 * p[i] - (i % n > 0 ? p[i - 1] : 0) - (i % n < n - 1 ? p[i + 1] : 0)
                     - (i / n > 0 ? p[i - n] : 0) - (i / n < n - 1 ? p[i + n] : 0)]]
local b, x, Ap = cl.array("float", n * n):fill(1), q:buffer("float", n * n), q:buffer("float", n * n)
local r, p, rr, old, pAp = q:buffer(b), q:buffer(b), q:buffer("float", 1), q:buffer("float", 1), q:buffer("float", 1)
q:reduce("sum", "r * r", { r = r }, { into = rr })
repeat
  q:compute(A, { p = whole(p), n = n }, { into = Ap, name = "A p" })
  q:reduce("sum", "p * Ap", { p = p, Ap = Ap }, { into = pAp })
  q:compute("x + rr[0] / pAp[0] * p", { x = x, p = p, rr = whole(rr), pAp = whole(pAp) }, { into = x })
  q:compute("r - rr[0] / pAp[0] * Ap", { r = r, Ap = Ap, rr = whole(rr), pAp = whole(pAp) }, { into = r })
  old, rr, steps = rr, q:reduce("sum", "r * r", { r = r }, { into = old }), steps + 1
  q:compute("r + rr[0] / old[0] * p", { r = r, p = p, rr = whole(rr), old = whole(old) }, { into = p })
until q:read(rr)[1] < 1e-10 * n * n
print(("%d steps; the solution's peak is %.2f"):format(steps, q:reduce("max", x)))
